#!/bin/sh
# Stands in for ipmitool, on the files that machine.py describes. It never
# touches the network, and forks only to read the clock or to stall.

while [ $# -gt 0 ]; do
    case $1 in
        -h) exit 1 ;;  # Ironic is probing for optional features.
        -U) node=$2; shift 2 ;;
        -E|-v) shift ;;
        -*) shift 2 ;;
        *) break ;;
    esac
done
machine=$LAB_DIRECTORY/machines/$node

if [ -e "$machine/journalled" ]; then
    printf '{"time": %s, "kind": "ipmi", "node": "%s", "command": "%s"}\n' \
        "$(date +%s.%N)" "$node" "$*" >> "$LAB_DIRECTORY/journal.jsonl"
fi

while [ -e "$machine/stalled" ]; do
    : > "$machine/called"
    sleep 1
done

power() {
    now=$(date +%s.%N)
    read -r device < "$machine/boot"
    # In place and at a fixed width, so that no reader finds it empty.
    printf '%-3s\n' "$1" 1<> "$machine/power"
    printf '{"time": %s, "kind": "power", "node": "%s", "state": "%s", "device": "%s"}\n' \
        "$now" "$node" "$1" "$device" >> "$LAB_DIRECTORY/journal.jsonl"
    # Ironic asks for the firmware setup for one boot only.
    if [ "$1" = off ] && [ "$device" = bios ]; then
        read -r device < "$machine/lasting" && boot "$device"
    fi
}

boot() {
    [ "$1" = bios ] || echo "$1" > "$machine/lasting"
    printf '%-8s\n' "$1" 1<> "$machine/boot"
}

case $* in
    'power status')
        read -r state < "$machine/power" || exit 1
        echo "Chassis Power is $state" ;;
    'power on'|'power reset') power on ;;
    'power off'|'power soft') power off ;;
    'chassis bootdev cdrom'*) boot cd ;;
    'chassis bootdev '*) boot "$3" ;;
    'raw 0x00 0x08 0x05 '*)
        case $6 in
            0x04) boot pxe ;;
            0x14) boot cd ;;
            0x18) boot bios ;;
            *) boot disk ;;
        esac ;;
    'chassis bootparam get 5')
        read -r device < "$machine/boot"
        case $device in
            pxe) device=PXE ;;
            cd) device=CD/DVD ;;
            bios) device=BIOS ;;
            *) device=Hard-Drive ;;
        esac
        echo "Boot Device Selector : Force $device" ;;
    'mc info') echo 'Manufacturer Name : Lab' ;;
esac
