/** Linux starts no program that has a variable over 128 KiB, name included. */
export const MAX_VARIABLE_BYTES = 128_000;

/** Names that are kept out of Compose's own environment, as they might configure it. They still reach the services. */
export const MAY_CONFIGURE_COMPOSE = /^(COMPOSE_|DOCKER_|LD_|PYTHON|PATH$|HOME$)/;

/** Those of them that do. A `.env` file may have the others, such as `DOCKER_IMAGE_TAG` or `PYTHON_VERSION`. */
export const CONFIGURES_COMPOSE =
  /^(COMPOSE_|LD_|PYTHON[A-Z]|PATH$|HOME$|DOCKER_(HOST$|CONTEXT$|CONFIG$|TLS|CERT_PATH$|API_VERSION$|DEFAULT_PLATFORM$|CLI|CONTENT_TRUST|CUSTOM_HEADERS$|AUTH_CONFIG$))/;
