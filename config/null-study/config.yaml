# What do the shortcuts cost? These counts are simulated, and the groups do not differ.
# 50 sites by 12 species, negative binomial with theta 2 and means near 8, 3 and 1. The species share a
# site factor (SD 0.7, loadings 0.5 to 1.2), so they are correlated. See calibration/rates.csv.
seed: 1
analyses:
  null_study:
    survey: counts.csv
    sites: groups.csv
    skip: [networks]
    model:
      formula: "~ group"
      dispersion: moments
    calibration:
      surveys: 240
      resamples: 149
      effects: [0.05, 0.1, 0.2, 0.3]
      sites: [20, 100]
