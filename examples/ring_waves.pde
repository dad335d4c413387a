# Learn how a periodic field moves and decays (a rollout; the data are simulated by make_data.py)
series u from "ring_waves.npy" periodic
u[n+1] = u[n] + net(u[n])
set members = 2
