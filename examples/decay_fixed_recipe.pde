# Exponential decay by a classic recipe, with every setting pinned.
# To see it leave its training region: pdedsl plot decay_fixed_recipe.npz --extrapolate x=0..4
x in [0, 1]
ode: u' + u = 0
bc: u(0) = 1 weight 0.1
exact u = exp(-x)

set network = mlp(width=16, depth=2, activation=softplus), points = grid(100)
set optimizer = adam(1e-5, steps=100000), weighting = fixed, scaling = none
set tol = 1e-2
