obj-m := planted.o
