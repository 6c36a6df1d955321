#!/bin/busybox sh
# All that a guest runs: it leases an address and reports to the gateway.

# udhcpc calls this file back, with the lease in the environment.
case $1 in
    bound)
        ip address add "$ip/$mask" dev eth0
        exec ip route add default via "$router" ;;
    deconfig | leasefail | nak) exit ;;
esac

/bin/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do
    insmod "$module"
done
ip link set eth0 up
udhcpc -f -q -T 1 -t 600 -s /init

mac=$(ip link show eth0 | awk '/ether/ { print $2 }')
until wget -q -O - "$(cat /report-url)$mac"; do
    sleep 1
done
exec sleep 86400
