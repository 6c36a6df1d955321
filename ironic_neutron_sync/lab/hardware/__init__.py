"""The simulated machines: their BMCs and their ramdisk agents."""
