# The Allen-Cahn equation: two phases separate, with thin fronts between them.
x in [-1, 1]; t in [0, 1]; periodic x
u_t = 1e-4*u_xx + 5u - 5u^3
u(x, 0) = x^2*cos(pi*x)
