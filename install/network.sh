# shellcheck shell=bash disable=SC2154
# The installer's lockdown. It follows common.sh.

lockdown=

# It cuts off the owner's login, so a key that has had its network so far keeps it unless they agree.
offer_lockdown() {
    [ -z "$lockdown" ] && [ ! -e "$no_radios" ] && [ ! -e "$lockdown_pending" ] || return 0
    if [ ! -e "$current" ]; then
        lockdown=auto
    elif [ -t 0 ]; then
        echo "Whoever can log in to this Pi can take its keys. A lockdown turns off Wi-Fi, Bluetooth and SSH."
        local answer=
        until [[ ${answer,,} =~ ^(y|yes|n|no)$ ]]; do
            read -r -p "Lock down once the key is in use? yes or no: " answer || answer=no
        done
        [[ ${answer,,} = n* ]] || lockdown=auto
    else
        echo "Wi-Fi and SSH stay on. To turn them off once the key is in use: sudo qey-lockdown auto"
    fi
}

apply_lockdown() {
    [ "$lockdown" != auto ] || [ ! -e "$no_radios" ] || return 0 # It has happened already.
    [ -z "$lockdown" ] || "$release/install/lockdown" "$lockdown"
}
