# Estimate two constants from a monthly series with a known input (a rollout; simulated by make_data.py)
series level, rain from "reservoir.csv" along month
fit outflow = 0.1 in [0, 1], runoff = 0.5
level[n+1] = (1 - outflow)*level[n] + runoff*rain[n]
