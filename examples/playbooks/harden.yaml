- name: Harden SSH
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Refuse passwords and root
      ansible.builtin.copy:
        dest: /etc/ssh/sshd_config.d/10-harden.conf
        content: |
          PasswordAuthentication no
          PermitRootLogin no
        mode: "0644"
      notify: Reload sshd
  handlers:
    - name: Reload sshd
      ansible.builtin.command: systemctl try-reload-or-restart ssh
      changed_when: true
