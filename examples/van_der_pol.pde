# Learn an oscillator from ten runs of unequal length (a rollout; the data are simulated by make_data.py)
series s = (x, v) from "van_der_pol.csv" along t by run
s[n+1] = s[n] + net(s[n])
set members = 4
