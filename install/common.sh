# shellcheck shell=bash disable=SC2034
# What install, uninstall and lockdown share.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
umask 022

prefix=/opt/qey
current=$prefix/current
settings=/etc/qey/qey.toml
state=/var/lib/qey
units=/etc/systemd/system
boot_config=/boot/firmware/config.txt
overlay=/boot/firmware/overlays/qey-role-switch.dtbo
# The units that the installer masked, so that uninstalling unmasks those and no others.
masked=$prefix/masked
# While this exists, each boot looks whether the key has come into use, and if so locks down.
lockdown_pending=$prefix/lockdown-pending
no_radios=/etc/modprobe.d/qey-lockdown.conf

# Everything outside $prefix points into the current release, so one rename upgrades it all.
declare -A links=(
    [/usr/local/bin/qey]=bin/qey
    [/usr/local/sbin/qey-lockdown]=install/lockdown
    [/etc/udev/rules.d/70-qey.rules]=gadget/70-qey.rules
    [/etc/systemd/journald.conf.d/qey.conf]=install/journald.conf
    [/etc/rpi/swap.conf.d/qey.conf]=install/swap.conf
    [$units/qey.service]=systemd/qey.service
    [$units/qey-gadget.service]=systemd/qey-gadget.service
    [$units/qey-ignore-suspend.service]=systemd/qey-ignore-suspend.service
    [$units/qey-device-key.service]=systemd/qey-device-key.service
    [$units/qey-tpm.service]=systemd/qey-tpm.service
    [$units/qey-maintenance.service]=systemd/qey-maintenance.service
    [$units/qey-lockdown.service]=systemd/qey-lockdown.service
    [$units/sysinit.target.wants/qey-lockdown.service]=systemd/qey-lockdown.service
    [$units/multi-user.target.wants/qey.service]=systemd/qey.service
    [$units/sysinit.target.wants/qey-maintenance.service]=systemd/qey-maintenance.service
)
# These are there only for a key whose protection is "tpm".
declare -A tpm_links=(
    [/etc/udev/rules.d/70-qey-tpm.rules]=gadget/70-qey-tpm.rules
    [$units/qey.service.d/tpm.conf]=systemd/tpm.conf
)
device_key_drop_in=$units/qey.service.d/device-key.conf
otp_key=/run/qey-device-key/key

refuse() {
    echo "$1" >&2
    exit 1
}

require_root() {
    [ "$EUID" = 0 ] || refuse "This needs root; run it again with sudo."
}

# False while an image is being prepared in a chroot.
booted() {
    [ -d /run/systemd/system ]
}

# Replace the file $1 with standard input, so that a power cut leaves the old or the new one.
put() {
    mkdir -p "${1%/*}"
    cat >"$1.new"
    sync "$1.new"
    mv -T "$1.new" "$1"
}

# Make $2 a symbolic link to $1, likewise.
point() {
    mkdir -p "${2%/*}"
    ln -sfT "$1" "$2.new"
    mv -T "$2.new" "$2"
}

# Print the boot configuration without Qey's lines. What was added after them stays under [all].
boot_config_without_qey() {
    awk '
        /^# Qey begins/ { ours = 1 }
        ours && /^(# Qey |\[all\]|dtoverlay=(dwc2|qey-role-switch|tpm-slb9670)|dtparam=i2c_arm=on,i2c_arm_baudrate=400000)/ { ours = !/^# Qey ends/; after = 1; next }
        after { print "[all]"; ours = after = 0 }
        { print }' "$boot_config"
}
