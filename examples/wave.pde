# A vibrating string with two harmonics.
x in [0, 1]; t in [0, 2]
u_tt = u_xx
u(x, 0) = sin(pi*x) + 0.3*sin(3*pi*x)
u_t(x, 0) = 0
u = 0 on boundary
exact u = sin(pi*x)*cos(pi*t) + 0.3*sin(3*pi*x)*cos(3*pi*t)
