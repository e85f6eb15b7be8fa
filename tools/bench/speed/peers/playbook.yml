# An all-in-one server. Its variables, and the files under `rendered`, come from inputs.ts.
- name: All-in-one server
  hosts: all
  become: true
  gather_facts: false
  vars:
    ca_bundle: /etc/forge/ca-bundle.pem
    compose_up: docker compose --ansi never up -d --remove-orphans --quiet-pull

  tasks:
    - name: Wait for SSH
      ansible.builtin.wait_for_connection:
      tags: boot

    - name: Wait for the first boot to end
      ansible.builtin.command: cloud-init status --wait
      register: boot
      changed_when: false
      # 2 means that it ended with warnings.
      failed_when: boot.rc not in [0, 2]
      tags: boot

    # The apt module would do this itself, and then start anew.
    - name: Install apt's library for Python
      ansible.builtin.shell:
        cmd: apt-get -q update && DEBIAN_FRONTEND=noninteractive apt-get -qy install python3-apt
        creates: /usr/lib/python3/dist-packages/apt
      tags: boot

    - name: Upgrade the system
      ansible.builtin.apt:
        upgrade: dist
        autoremove: true
        update_cache: true
        cache_valid_time: 3600

    # Ahead of the packages, so that each service starts with its settings and needs no restart.
    - name: Configure the services that are about to be installed
      ansible.builtin.copy:
        src: "{{ rendered }}{{ item.path }}"
        dest: "{{ item.path | dirname }}/"
        mode: "{{ item.mode | default('0644') }}"
      loop:
        - path: /etc/fail2ban/jail.d/forge.local
        - path: /etc/fail2ban/filter.d/forge-registry.conf
        - path: /etc/fail2ban/action.d/forge-registry.conf
        - path: /etc/fail2ban/jail.d/forge-registry.local
        - path: /etc/forge/grub
        - path: /etc/modprobe.d/forge.conf
        - path: /etc/security/limits.d/forge.conf
        - path: /etc/apt/apt.conf.d/52forge-upgrades
        - path: /etc/systemd/system/docker.service.d/forge-guard.conf
        - path: /etc/docker/certs.d/{{ registry_host }}/forge-ca.crt
        - path: /etc/forge/trusted-ca.pem
        - { path: /usr/local/sbin/forge-guard, mode: "0755" }
        - { path: /etc/ca-certificates/update.d/forge-bundle, mode: "0755" }
      register: settings
      notify: Bundle the trusted roots

    - name: Bring each service back after a crash
      ansible.builtin.copy:
        src: "{{ rendered }}{{ item }}"
        dest: "{{ item | dirname }}/"
        mode: "0644"
      loop: "{{ restart_policies }}"
      notify: Reload sshd

    - name: Install the packages
      ansible.builtin.apt:
        name: "{{ packages }}"
        install_recommends: false
      register: installed

    - name: Pull the images in the background
      ansible.builtin.shell: for image in {{ images | map('quote') | join(' ') }}; do systemd-run -qG docker pull -q "$image"; done
      when: installed is changed

    - name: Restart the services whose settings changed after they were installed
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: restarted
        daemon_reload: true
      loop: [fail2ban, docker]
      when: settings is changed and installed is not changed

    - name: Harden sshd
      ansible.builtin.copy:
        src: "{{ rendered }}/etc/ssh/sshd_config.d/00-forge.conf"
        dest: /etc/ssh/sshd_config.d/
        mode: "0644"
        validate: sshd -t -f %s
      notify: Reload sshd

    - name: Give sshd's socket the same port
      ansible.builtin.copy:
        src: "{{ rendered }}/etc/systemd/system/ssh.socket.d/zz-forge.conf"
        dest: /etc/systemd/system/ssh.socket.d/
        mode: "0644"
      notify: Reload sshd

    - name: Open the ports
      community.general.ufw:
        rule: allow
        port: "{{ item.split('/')[0] }}"
        proto: "{{ item.split('/')[1] }}"
        comment: forge
      loop: "{{ open_ports }}"
      notify: Load the container guard

    - name: Deny the rest
      community.general.ufw:
        state: enabled
        default: deny

    - name: Harden the kernel
      ansible.builtin.copy:
        src: "{{ rendered }}/etc/sysctl.d/99-forge.conf"
        dest: /etc/sysctl.d/
        mode: "0644"
      register: kernel
      notify: Apply the kernel's settings

    - name: Keep ufw from undoing that, and tighten the distribution's modes
      ansible.builtin.shell: >-
        sed -i '/^net.*log_martians/s/^/# /' /etc/ufw/sysctl.conf && chmod 0600 /etc/ssh/sshd_config
        && chmod 0700 /etc/cron.*/ && chmod 0755 /usr/lib/openssh/ssh-keysign
      when: kernel is changed

    - name: Configure the VPN, with a key that stays on the server
      ansible.builtin.shell:
        cmd: umask 077 && wg genkey >wg0.key && sed "/^\[Interface\]/a PrivateKey = $(cat wg0.key)" >wg0.conf
        stdin: "{{ lookup('ansible.builtin.file', rendered ~ '/etc/wireguard/wg0.conf') }}"
        chdir: /etc/wireguard
        creates: wg0.conf

    - name: Make the projects' folders
      ansible.builtin.file:
        path: /opt/forge/{{ item.path }}
        state: directory
        mode: "{{ item.mode }}"
      loop:
        - { path: registry/auth, mode: "0755" }
        - { path: registry, mode: "0700" }
        - { path: app, mode: "0700" }

    # The htpasswd module would need passlib on the server.
    - name: Set the registry's password
      ansible.builtin.shell:
        cmd: umask 077 && htpasswd -ciB -C 8 htpasswd {{ registry_user | quote }}
        stdin: "{{ registry_password }}"
        chdir: /opt/forge/registry/auth
        creates: htpasswd
      no_log: true

    - name: Describe the registry
      ansible.builtin.copy:
        src: "{{ rendered }}/opt/forge/registry/docker-compose.yml"
        dest: /opt/forge/registry/
        mode: "0644"

    - name: Describe the app
      ansible.builtin.copy:
        src: "{{ rendered }}/opt/forge/app/{{ item }}"
        dest: /opt/forge/app/{{ item }}
        mode: "0600"
      loop: [docker-compose.yml, docker-compose.override.yml, .env]
      tags: app

    - name: Configure Caddy
      ansible.builtin.copy:
        src: "{{ rendered }}/etc/caddy/Caddyfile"
        dest: /etc/caddy/Caddyfile
        mode: "0644"
      notify: Restart Caddy

    # Caddy fetches its certificates while the containers start.
    - name: Put the settings in force
      ansible.builtin.meta: flush_handlers

    - name: Keep the services running
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: started
        enabled: true
      loop: [fail2ban, unattended-upgrades, wg-quick@wg0, docker, caddy]

    # One call of Compose is quicker than community.docker's module, which makes several.
    - name: Bring the app up
      ansible.builtin.command:
        cmd: "{{ compose_up }}"
        chdir: /opt/forge/app
      register: app
      changed_when: app.stderr is search('Started')
      tags: app

    - name: Bring the registry up
      ansible.builtin.command:
        cmd: "{{ compose_up }}"
        chdir: /opt/forge/registry
      environment:
        COMPOSE_PROJECT_NAME: forge-registry
      register: registry
      changed_when: registry.stderr is search('Started')

    - name: Probe the app
      ansible.builtin.uri:
        url: https://{{ app_host }}{{ item.path }}
        status_code: "{{ item.status }}"
        follow_redirects: none
        ca_path: "{{ ca_bundle }}"
      loop:
        - { path: "{{ health_path }}", status: 200 }
        - { path: /setup, status: 302 }
      register: probe
      until: probe is succeeded
      retries: 600
      delay: 0.2
      tags: app

    - name: Probe the registry
      ansible.builtin.uri:
        url: https://{{ registry_host }}/v2/
        status_code: "{{ item.status }}"
        headers: "{{ item.headers | default({}) }}"
        ca_path: "{{ ca_bundle }}"
      loop:
        - status: 401
        - status: 200
          headers:
            Authorization: Basic {{ (registry_user ~ ':' ~ registry_password) | b64encode }}
      loop_control:
        label: "{{ item.status }}"
      register: probe
      until: probe is succeeded
      retries: 600
      delay: 0.2

    - name: Give CTFd its front page and its admin
      ansible.builtin.command:
        cmd: docker exec -i forge-app-app-1 python3 - apply
        stdin: "{{ ctfd_setup }}"
      register: setup
      changed_when: setup.stdout != ""
      tags: app

    - name: Probe Docker, the VPN and the jail
      ansible.builtin.shell: docker info && wg show wg0 listen-port && fail2ban-client status sshd
      changed_when: false

  handlers:
    - name: Bundle the trusted roots
      ansible.builtin.command: /etc/ca-certificates/update.d/forge-bundle
      changed_when: true

    - name: Reload sshd
      ansible.builtin.systemd_service:
        name: ssh
        state: reloaded
        daemon_reload: true

    - name: Load the container guard
      ansible.builtin.command: /usr/local/sbin/forge-guard
      changed_when: true

    - name: Apply the kernel's settings
      ansible.builtin.systemd_service:
        name: systemd-sysctl
        state: restarted

    # A reload cannot move its admin API to the socket.
    - name: Restart Caddy
      ansible.builtin.systemd_service:
        name: caddy
        state: restarted
