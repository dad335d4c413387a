# Kovasznay's flow behind a grid: the steady Navier-Stokes equations at Re = 20.
x in [-0.5, 1]; y in [-0.5, 1.5]
nu = 1/20
lambda = 1/(2*nu) - sqrt(1/(4*nu^2) + 4*pi^2)
U = 1 - exp(lambda*x)*cos(2*pi*y)
V = lambda/(2*pi)*exp(lambda*x)*sin(2*pi*y)
P = (1 - exp(2*lambda*x))/2

momentum_x: u*u_x + v*u_y = -p_x + nu*lap(u)
momentum_y: u*v_x + v*v_y = -p_y + nu*lap(v)
continuity: u_x + v_y = 0
u = U on boundary
v = V on boundary
p = P on x = 1
exact u = U; exact v = V; exact p = P
