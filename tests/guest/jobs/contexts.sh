psm2 -I 5 -S 64
ipoib_up
ping -c 3 -i 0.2 10.0.0.2
