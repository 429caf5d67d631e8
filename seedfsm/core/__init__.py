"""Pure decisions: nothing in this package touches a disk, a clock or a process."""
