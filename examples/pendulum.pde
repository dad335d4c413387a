# A pendulum let go from high up: a nonlinear system, with its energy as a metric.
t in [0, 5]
g = 9.81; L = 1.5
theta' = omega
omega' = -g/L*sin(theta)
theta(0) = 2.5; omega(0) = 0
metric energy = L*omega^2/2 - g*cos(theta)
