export const DEFAULT_WAVE_SIZE = 5;
export const MAX_WAVE_SIZE = 100;
export const MAX_TENANTS = 10_000;
export const DEFAULT_WATCH_SECONDS = 60;
export const MAX_WATCH_SECONDS = 86_400;
