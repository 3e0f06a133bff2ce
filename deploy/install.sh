#!/usr/bin/env bash
# Installs or upgrades the edge-runtime service. It never touches what was taught.
#
#   sudo deploy/install.sh [options]
#
#   --config FILE       use this configuration; the old one is kept as config.toml~
#   --onnxruntime FILE  a GPU wheel of ONNX Runtime, for a Jetson; upgrades keep using it
#   --wheels DIR        install Python packages from this folder, with no network
#   --models DIR        copy backbones from this folder, with no network
set -euo pipefail
umask 022

name=edge-runtime python=/usr/bin/python3
clone=$(dirname "$(dirname "$(realpath "$0")")")
home=/opt/$name cache=/var/cache/$name state=/var/lib/$name config=/etc/$name/config.toml
new_config='' gpu_wheel='' models='' pip_options=(--quiet --disable-pip-version-check --no-cache-dir)

say() { echo "==> $*"; }
fail() { echo "Error: $*" >&2; exit 1; }
usage() { sed -n '2,/^set /s/^# \?//p' "$0"; exit "$1"; }

read_options() {
    while (($#)); do
        case $1 in
            --config) new_config=${2:-} ;;
            --onnxruntime) gpu_wheel=${2:-} ;;
            --wheels) pip_options+=(--no-index --find-links "$(realpath -m "${2:-.}")") ;;
            --models) models=${2:-} ;;
            -h | --help) usage 0 ;;
            *) usage 2 >&2 ;;
        esac
        [[ -e ${2:-} ]] || fail "$1 needs a file or folder that exists."
        shift 2
    done
}

check_machine() {
    # A Pi often runs a 32-bit system on a 64-bit kernel, so uname cannot tell.
    [[ $(getconf LONG_BIT) == 64 ]] ||
        fail "This operating system is 32-bit, and ONNX Runtime needs a 64-bit one. Install Raspberry Pi OS (64-bit)."
    ((EUID == 0)) || fail "Run this with sudo."
    [[ -d /run/systemd/system ]] || fail "This machine does not run systemd. Use 'edge-runtime run' by itself."
    $python -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "Python 3.10 or later is needed, as in Debian 12 or JetPack 6."
    if ! $python -c 'import ensurepip' 2>/dev/null; then
        apt-get update -qq
        apt-get install -y -qq python3-venv
    fi
}

add_user() {
    id $name &>/dev/null || useradd --system --user-group --home-dir $cache --shell /usr/sbin/nologin $name
    groupadd --system --force gpio
    for group in video dialout gpio render; do
        if getent group $group >/dev/null; then usermod --append --groups $group $name; fi
    done
    if [[ ${SUDO_USER:-root} != root ]]; then usermod --append --groups $name "$SUDO_USER"; fi
    echo 'SUBSYSTEM=="gpio", KERNEL=="gpiochip*", GROUP="gpio", MODE="0660"' >/etc/udev/rules.d/60-$name.rules
    udevadm control --reload
    udevadm trigger --settle --subsystem-match=gpio
    install -d -m 2770 -o $name -g $name $state $cache $cache/models
}

install_package() {
    say "Installing the package"
    $python -m venv "$release"
    # Built from a copy, so that no files of root's are left in the clone.
    cp -a "$clone"/{pyproject.toml,README.md,edge_runtime,firmware_bridge,models} "$scratch"
    if [[ $gpu_wheel ]]; then
        mkdir "$release/gpu" && cp "$gpu_wheel" "$release/gpu"
    elif [[ -d $home/current/gpu ]]; then
        cp -r $home/current/gpu "$release"
    fi
    if [[ -d $release/gpu ]]; then
        # JetPack's build is made for NumPy 1. pip fits the other packages to that only if it knows from the start.
        "$release/bin/pip" install "${pip_options[@]}" "${scratch}[all]" 'numpy<2'
        # The two builds share their files.
        "$release/bin/pip" uninstall --quiet --yes onnxruntime
        "$release/bin/pip" install "${pip_options[@]}" "$release"/gpu/*.whl 'numpy<2'
    else
        "$release/bin/pip" install "${pip_options[@]}" "${scratch}[all]"
    fi
}

# The default configuration, fitted to the camera and the pins that this board has.
default_config() {
    local source=/dev/video0 lines
    if grep -qs vi-output /sys/class/video4linux/video0/name; then source=jetson; fi
    if grep -qsE 'unicam|rp1-cfe' /sys/class/video4linux/*/name; then source=picamera; fi
    lines=$("$release/bin/python" -I -c 'from firmware_bridge.gpio import find_lines; print(*find_lines(), "")')
    sed "s|^source = .*|source = \"$source\"|" "$clone/deploy/config.toml" |
        if [[ $lines == *'GPIO17 '* ]]; then cat; else sed '/^\[gpio\]/,$s/^/# /'; fi
}

prepare() {
    install -d -m 750 -g $name /etc/$name
    if [[ $new_config ]]; then cat "$new_config"; elif [[ -f $config ]]; then cat $config; else default_config; fi |
        install -m 640 -g $name /dev/stdin $config.new
    if [[ $models ]]; then
        find "$models" -maxdepth 1 -type f -exec install -m 660 -o $name -g $name -t $cache/models {} +
    fi
    say "Checking the configuration, pulling the model and compiling the kernels"
    rm -rf $cache/numba
    (cd / && runuser -u $name -- env HOME=$cache EDGE_RUNTIME_STATE=$state EDGE_RUNTIME_MODELS=$cache/models \
        NUMBA_CACHE_DIR=$cache/numba "$release/bin/edge-runtime" run --check --config $config.new)
}

switch_over() {
    say "Starting the service"
    if cmp -s $config.new $config; then rm $config.new; else mv --backup=simple $config.new $config; fi
    sync -f "$release"
    ln -sfn "$release" $home/next
    mv -T $home/next $home/current
    # shellcheck disable=SC2016  # The launcher expands it.
    printf '#!/bin/sh\nexport EDGE_RUNTIME_MODELS="${EDGE_RUNTIME_MODELS:-%s}"\nexec %s "$@"\n' \
        $cache/models $home/current/bin/$name | install -m 755 /dev/stdin /usr/local/bin/$name
    install -m 644 "$clone/deploy/$name.service" /etc/systemd/system
    if systemctl cat nvargus-daemon.service &>/dev/null; then
        install -D -m 644 "$clone/deploy/argus.conf" /etc/systemd/system/$name.service.d/argus.conf
    fi
    systemctl daemon-reload
    systemctl --quiet enable $name
    systemctl restart $name || fail "The service did not start. See: journalctl -u $name"
    find $home -mindepth 1 -maxdepth 1 -name 'release.*' ! -path "$release" -exec rm -rf {} +
    sync
}

# Until the switch, a failure leaves the old installation as it was.
clean_up() {
    rm -rf "$scratch" $config.new
    [[ $(readlink $home/current) == "$release" ]] || rm -rf "$release"
}

read_options "$@"
check_machine
mkdir -p $home
scratch=$(mktemp -d) release=$(mktemp -d $home/release.XXXXXX)
trap clean_up EXIT
chmod 755 "$release"
add_user
install_package
prepare
switch_over
say "Running. Its settings are in $config. Check the wiring with: sudo $name doctor"
