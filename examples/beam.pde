# A steel cantilever under its own weight, in SI units: fourth order.
L = 2; x in [0, L]
E = 2.1e11; I = 8.3e-6; q = 770
E*I*w'''' = -q
clamped: w(0) = w'(0) = 0
free: w''(L) = w'''(L) = 0
exact w = -q*x^2*(6L^2 - 4L*x + x^2)/(24E*I)
