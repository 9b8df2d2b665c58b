"""The works that the summaries cite."""

BENJAMINI = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. Journal of the Royal Statistical Society B 57, 289-300."
)
BLONDEL = (
    "Blondel VD, Guillaume J-L, Lambiotte R, Lefebvre E (2008). Fast unfolding of communities in large "
    "networks. Journal of Statistical Mechanics 2008, P10008."
)
BOOTNET = (
    "Epskamp S, Borsboom D, Fried EI (2018). Estimating psychological networks and their accuracy: a tutorial paper. "
    "Behavior Research Methods 50, 195-212."
)
CZADO = "Czado C, Gneiting T, Held L (2009). Predictive model assessment for count data. Biometrics 65, 1254-1261."
EPSKAMP_FRIED = (
    "Epskamp S, Fried EI (2018). A tutorial on regularized partial correlation networks. "
    "Psychological Methods 23, 617-634."
)
FRIEDMAN = (
    "Friedman J, Hastie T, Tibshirani R (2008). Sparse inverse covariance estimation with the graphical lasso. "
    "Biostatistics 9, 432-441."
)
JANKOVA = (
    "Janková J, van de Geer S (2015). Confidence intervals for high-dimensional inverse covariance estimation. "
    "Electronic Journal of Statistics 9, 1205-1229."
)
OLSSON = (
    "Olsson U (1979). Maximum likelihood estimation of the polychoric correlation coefficient. "
    "Psychometrika 44, 443-460."
)
OPSAHL = (
    "Opsahl T, Agneessens F, Skvoretz J (2010). Node centrality in weighted networks: generalizing degree "
    "and shortest paths. Social Networks 32, 245-251."
)
POLLOCK = (
    "Pollock LJ, Tingley R, Morris WK, Golding N, O'Hara RB, Parris KM, Vesk PA, McCarthy MA (2014). Understanding "
    "co-occurrence by modelling species simultaneously with a Joint Species Distribution Model (JSDM). Methods in "
    "Ecology and Evolution 5, 397-406."
)
VEHTARI = (
    "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). Rank-normalization, folding, and localization: "
    "an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16, 667-718."
)
