# Each R contender's way from a frame to a matrix of coefficients and standard errors.

family_of <- function(model) {
  switch(model$family,
    gamma = Gamma("log"),
    tweedie = statmod::tweedie(1.5, 0),
    get(model$family)()
  )
}

with_errors <- function(fit) {
  errors <- sqrt(diag(vcov(fit)))
  cbind(coef(fit), errors[names(coef(fit))])
}

fitters <- list(
  R = function(data, job) {
    formula <- as.formula(job$formula)
    if (job$model$family == "gaussian") return(with_errors(lm(formula, data)))
    with_errors(glm(formula, family_of(job$model), data))
  },
  fastglm = function(data, job) {
    formula <- as.formula(job$formula)
    if (job$model$family == "zeros") {
      fit <- fastglm::fastglm_zi(formula, data, dist = "negbin")
      return(cbind(fit$coefficients$count, fit$se$count))
    }
    frame <- model.frame(formula, data, na.action = na.pass)
    fit <- fastglm::fastglm(model.matrix(terms(frame), frame), frame[[1]],
                            family = family_of(job$model), method = 2)  # Cholesky
    cbind(fit$coefficients, fit$se)
  },
  fixest = function(data, job) {
    settings <- list(as.formula(job$absorbed_formula), quote(data), vcov = "iid",
                     nthreads = job$cores, notes = FALSE, lean = TRUE)
    if (!is.null(job$model$offset)) settings$offset <- reformulate(job$model$offset)
    is_linear <- job$model$family == "gaussian"
    # glm makes no small-sample correction.
    if (!is_linear && !length(job$model$absorbed)) settings$ssc <- fixest::ssc(K.adj = FALSE)
    fit <- do.call(if (is_linear) fixest::feols else fixest::fepois, settings)
    as.matrix(fit$coeftable)[, 1:2]
  },
  MASS = function(data, job) with_errors(MASS::polr(as.formula(job$formula), data, Hess = TRUE)),
  ordinal = function(data, job) with_errors(ordinal::clm(as.formula(job$formula), data = data)),
  pscl = function(data, job) {
    with_errors(pscl::zeroinfl(as.formula(job$formula), data, dist = "negbin"))
  },
  speedglm = function(data, job) {
    with_errors(speedglm::speedglm(as.formula(job$formula), data, family_of(job$model),
                                   method = "Cholesky", sparse = FALSE))
  },
  survival = function(data, job) {
    library(survival)  # clogit looks for strata and coxph on the search path
    # With one case in a set, Breslow's likelihood is the exact one, and is quicker.
    with_errors(clogit(as.formula(job$formula), data, method = "breslow"))
  }
)
fitters$statmod <- fitters$R
