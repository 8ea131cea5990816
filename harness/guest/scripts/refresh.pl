# Waits in a saved guest for resume.sh, and then sets the date and seeds the kernel's random numbers. Busybox can make
# neither call, and Perl is started before the save because an emulated CPU takes long over that.
use strict;

use constant { SYS_SETTIMEOFDAY => 164, RNDRESEEDCRNG => 0x5207, ENODATA => 61 };

sub reply {
    open my $fifo, '>', '/.hfi1-sim/refresh-reply' or die;
    print $fifo "@_\n";
}

sub refresh {
    my ($seconds, $microseconds, $seed) = @_;
    my $time = pack 'qq', $seconds, $microseconds;
    syscall(SYS_SETTIMEOFDAY, $time, 0) == 0 or return "cannot set the date: $!";
    open my $random, '>', '/dev/urandom' or return "cannot open /dev/urandom: $!";
    syswrite $random, $seed;
    # A seed would otherwise take effect only seconds later. A generator that still waits for its first needs no push.
    ioctl $random, RNDRESEEDCRNG, 0 or $! == ENODATA or return "cannot seed the kernel: $!";
    return 'done';
}

reply 'waiting';
open my $request, '<', '/.hfi1-sim/refresh-request' or die;
reply refresh split ' ', <$request>;
