# Burgers' equation: a sine wave steepens into a shock.
x in [-1, 1]; t in [0, 1]
nu = 0.01/pi
u_t + u*u_x = nu*u_xx
u(x, 0) = -sin(pi*x)
u(-1, t) = u(1, t) = 0
