"""The Python interface: the stages in order. Its names are used as `pdedsl.solve` and so on."""
