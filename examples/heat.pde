# Heat in an insulated rod, in the spelling of NeuralPDE.jl. The total heat is conserved.
t ∈ [0, 1]; x ∈ [0, 2]
Dt(u(t, x)) ~ 0.2*Dxx(u(t, x))
u(0, x) ~ 1 + cos(π*x)
Dx(u(t, 0)) ~ 0
Dx(u(t, 2)) ~ 0
exact u = 1 + exp(-0.2π^2*t)*cos(π*x)
metric heat = integral(u, x)
