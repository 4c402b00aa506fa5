# Installs Chock on the hosts of the group "workstations", and enrols each as a managed machine.
#
#   ansible-playbook -i INVENTORY workstations.yml -e chock_package=chock_VERSION_amd64.deb
#
# Give each host a chock_owner. Invites are made where this runs, so chockctl must work there.
- name: Make workstations managed machines
  hosts: workstations
  become: true
  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ chock_package }}"
        dest: /var/cache/chock.deb
        mode: "0644"
      tags: package

    - name: Install it
      ansible.builtin.apt:
        deb: /var/cache/chock.deb
      tags: package

    - name: Look for an enrolment
      ansible.builtin.stat:
        path: /var/lib/chock/enrolment.json
      register: enrolment

    - name: Enrol
      when: not enrolment.stat.exists
      no_log: true
      block:
        - name: Make an invite for this machine alone
          ansible.builtin.command:
            argv: [chockctl, invite, --managed, --owner, "{{ chock_owner }}"]
          delegate_to: localhost
          become: false
          register: invite

        - name: Leave it for chock-enroll.path to find
          ansible.builtin.copy:
            content: "{{ invite.stdout }}\n"
            dest: /etc/chock/invite
            owner: root
            mode: "0600"

    - name: Wait for chock-agentd. If it does not come, see journalctl -u chock-enroll
      ansible.builtin.wait_for:
        path: /run/chock/agent.sock
        timeout: 120
