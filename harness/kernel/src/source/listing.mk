# Prints what the Kbuild file of one folder builds: a line for each goal, with y or m, the goal, and the goal's parts.
# The command line gives srctree, objtree, and the folder as both src and obj.

SRCARCH := x86
ARCH_LIB := lib/ arch/x86/lib/
ARCH_DRIVERS := arch/x86/pci/ arch/x86/power/ arch/x86/video/

include $(objtree)/include/config/auto.conf
include $(srctree)/scripts/Kbuild.include
include $(firstword $(wildcard $(src)/Kbuild) $(src)/Makefile)

listed-parts = $(foreach suffix,objs y m,$($(1:.o=-$(suffix))))
$(foreach goal,$(obj-y) $(lib-y),$(info y $(goal) $(call listed-parts,$(goal))))
$(foreach goal,$(obj-m),$(info m $(goal) $(call listed-parts,$(goal))))

.PHONY: hfi1-sim-listing
hfi1-sim-listing:
	@:
