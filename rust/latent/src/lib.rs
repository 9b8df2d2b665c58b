//! Latent correlations and the graphical lasso.

mod bivariate;
mod fisher;
pub mod glasso;
pub mod intervals;
mod lasso;
mod likelihood;
mod margin;
pub mod pairs;
pub mod presence;
mod profile;
mod tetrachoric;
