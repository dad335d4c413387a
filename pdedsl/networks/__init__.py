"""Networks that give their own derivatives, as functions of one flat parameter vector."""
