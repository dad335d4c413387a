# Poisson's equation on the unit square.
x in [0, 1]; y in [0, 1]
-lap(u) = 2*pi^2*sin(pi*x)*sin(pi*y)
u = 0 on boundary
exact u = sin(pi*x)*sin(pi*y)
