"""The one server. The files named here lie in the working folder, which is the tenant's own."""

import json
import os

with open("vars.json", encoding="utf-8") as _file:
    _data = json.load(_file) | {
        "ssh_user": "ops",
        "ssh_key": "key",
        "ssh_allow_agent": False,
        "ssh_look_for_keys": False,
        "ssh_config_file": os.devnull,
        "ssh_known_hosts_file": "known_hosts",
        # The server is still booting.
        "ssh_connect_retries": 1200,
        "ssh_connect_retry_min_delay": 0.1,
        "ssh_connect_retry_max_delay": 0.1,
        "_sudo": True,
    }

servers = [(os.environ["SERVER_ADDRESS"], _data)]
