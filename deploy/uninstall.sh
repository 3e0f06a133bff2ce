#!/usr/bin/env bash
# Removes the edge-runtime service. What was taught and the configuration stay, unless --purge is given.
set -euo pipefail

name=edge-runtime
[[ $# == 0 || $* == --purge ]] || { echo "Usage: sudo $0 [--purge]" >&2; exit 2; }
((EUID == 0)) || { echo "Error: Run this with sudo." >&2; exit 1; }

if [[ -f /etc/systemd/system/$name.service ]]; then systemctl --quiet disable --now $name; fi
rm -rf /etc/systemd/system/$name.service /etc/udev/rules.d/60-$name.rules /usr/local/bin/$name \
    /etc/systemd/system/$name.service.d/argus.conf /opt/${name:?} /var/cache/${name:?}
systemctl daemon-reload

if (($#)); then
    rm -rf /var/lib/${name:?} /etc/${name:?}
    if id $name &>/dev/null; then userdel $name; fi
    if getent group $name >/dev/null; then groupdel $name; fi
    echo "Removed $name, with all that it had learned."
else
    echo "Removed $name. Kept /var/lib/$name and /etc/$name; --purge removes those too."
fi
