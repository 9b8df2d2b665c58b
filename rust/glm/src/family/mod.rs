//! The families, and the parameters that they have beside the mean.

pub mod cells;
pub mod law;
pub(crate) mod special;
pub(crate) mod tweedie;

/// The distribution function that turns a linear predictor into a probability.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Logit,
    Probit,
    Cloglog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// With `moments`, the dispersion comes from the mean and variance of the counts and is then held.
    NegativeBinomial {
        moments: bool,
    },
    /// A negative binomial with extra zeros. Its dispersion may be `held`.
    ZeroInflated {
        held: bool,
    },
    /// Values run from zero to `top`.
    OrderedBeta {
        top: f64,
        held: bool,
    },
    Poisson,
    Binomial(Link),
    /// Values are the class numbers `0..classes`.
    Ordinal {
        link: Link,
        classes: usize,
    },
    Tweedie,
    Gamma,
    Gaussian,
}

/// Every question that code asks of a family is answered by a match that names them all, so that a new one cannot
/// pass for another.
impl Family {
    /// Whether every value has a probability of its own.
    pub fn is_discrete(self) -> bool {
        match self {
            Self::NegativeBinomial { .. }
            | Self::Poisson
            | Self::Binomial(_)
            | Self::Ordinal { .. }
            | Self::ZeroInflated { .. } => true,
            Self::Tweedie | Self::OrderedBeta { .. } | Self::Gamma | Self::Gaussian => false,
        }
    }

    /// Whether no value has.
    pub fn is_continuous(self) -> bool {
        match self {
            Self::Gamma | Self::Gaussian => true,
            Self::NegativeBinomial { .. }
            | Self::Poisson
            | Self::Binomial(_)
            | Self::Ordinal { .. }
            | Self::ZeroInflated { .. }
            | Self::OrderedBeta { .. }
            | Self::Tweedie => false,
        }
    }

    /// The same family with its dispersion held, if the solver would estimate that.
    pub fn holding(self) -> Self {
        match self {
            Self::NegativeBinomial { .. } => Self::NegativeBinomial { moments: true },
            Self::ZeroInflated { .. } => Self::ZeroInflated { held: true },
            Self::OrderedBeta { top, .. } => Self::OrderedBeta { top, held: true },
            Self::Poisson | Self::Binomial(_) | Self::Ordinal { .. } | Self::Tweedie | Self::Gamma | Self::Gaussian => {
                self
            }
        }
    }

    /// Whether the solver's last parameter is a dispersion: bounded below by zero, and not concave.
    pub fn frees_dispersion(self) -> bool {
        self != self.holding()
    }

    /// How many of the solver's parameters are thresholds, which shift the mean as the coefficients do.
    pub fn thresholds(self) -> usize {
        match self {
            Self::Ordinal { classes, .. } => classes.saturating_sub(2),
            Self::OrderedBeta { .. } => 2,
            Self::ZeroInflated { .. } => 1,
            Self::NegativeBinomial { .. }
            | Self::Poisson
            | Self::Binomial(_)
            | Self::Tweedie
            | Self::Gamma
            | Self::Gaussian => 0,
        }
    }

    /// Whether its values are negative binomial counts, at least in part.
    pub fn has_theta(self) -> bool {
        matches!(self, Self::NegativeBinomial { .. } | Self::ZeroInflated { .. })
    }
}

/// One species' parameters other than its coefficients.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// 1 / theta for the negative binomial, so that zero is the Poisson limit; 1 / precision for the beta; otherwise phi.
    pub dispersion: f64,
    /// The Tweedie variance is phi * mean^power.
    pub power: f64,
    /// P(class <= k) = F(thresholds[k] - eta). A class that was never seen has no width. For the ordered
    /// beta its two cut points, and for the zero-inflated the log odds of an extra zero.
    pub thresholds: Vec<f64>,
}

/// One species' values, with NaN where a cell is missing, and what is known of each site.
#[derive(Clone, Copy)]
pub struct Observations<'a> {
    pub y: &'a [f64],
    pub offset: &'a [f64],
    pub trials: &'a [f64],
    /// What each cell's log-likelihood is multiplied by, as if it had been seen so many times.
    pub weights: Option<&'a [f64]>,
}

impl Observations<'_> {
    pub fn weight(&self, site: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[site])
    }

    /// A cell with no weight is as good as missing.
    pub fn has(&self, site: usize) -> bool {
        !self.y[site].is_nan() && self.weight(site) > 0.0
    }

    /// The weighted sum of `term` over these sites.
    pub fn total(&self, sites: &[usize], term: impl Fn(usize) -> f64) -> f64 {
        sites.iter().map(|&site| self.weight(site) * term(site)).sum()
    }
}

/// From values with their weights, to the distinct values in order with their total weights.
pub(crate) fn frequencies(values: &mut [(f64, f64)]) -> impl Iterator<Item = (f64, f64)> {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    values.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|pair| pair.1).sum()))
}

/// A table of values, one species after another.
#[derive(Clone, Copy)]
pub struct Responses<'a> {
    pub values: &'a [f64],
    pub sites: usize,
    /// The rest have one value per site, or one per cell.
    pub offset: &'a [f64],
    pub trials: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl<'a> Responses<'a> {
    pub fn species(&self) -> usize {
        self.values.len() / self.sites
    }

    pub fn observations(&self, species: usize) -> Observations<'a> {
        let cells = species * self.sites..(species + 1) * self.sites;
        let own = |table: &'a [f64]| if table.len() == self.sites { table } else { &table[cells.clone()] };
        Observations {
            y: own(self.values),
            offset: own(self.offset),
            trials: own(self.trials),
            weights: self.weights.map(own),
        }
    }
}
