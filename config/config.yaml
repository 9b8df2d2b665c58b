# Do oribatid mites respond to water and microtopography, and which species go together?
# Paths start from this file's folder. The data's source is in mites-source.txt.
seed: 1
analyses:
  mites:
    survey: mites.csv
    sites: cores.csv
    sampling:
      coordinates: [x, y]  # neighbouring cores are alike
    model:
      formula: "~ water + topography"
    test:
      resamples: 9999
    correlation:
      measure: copula  # the counts as they are, beyond what the model explains
    partial:
      method: auto
