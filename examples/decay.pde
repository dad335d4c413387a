# Exponential decay: the smallest spec. The variable x and its range [0, 1] are inferred.
u' + u = 0; u(0) = 1
exact u = exp(-x)
