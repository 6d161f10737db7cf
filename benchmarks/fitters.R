# Each R contender's way from a frame to a matrix of coefficients and standard errors.

# A call to `fitter` whose weights and offset are columns of `data`, written by `spell`.
with_columns <- function(fitter, formula, data, model, ..., spell = as.name) {
  columns <- lapply(Filter(Negate(is.null), model[c("weights", "offset")]), spell)
  eval(as.call(c(substitute(fitter), as.formula(formula), data = quote(data), columns, list(...))))
}

family_of <- function(model) {
  get(if (model$family == "gamma") "Gamma" else model$family)(model$link)
}

fitters <- list(
  R = function(data, job) {
    if (job$model$cbind) job$model$weights <- NULL
    fit <- with_columns(glm, job$cbind_formula, data, job$model, family = family_of(job$model))
    cbind(coef(fit), sqrt(diag(vcov(fit))))
  },
  fastglm = function(data, job) {
    frame <- with_columns(model.frame, job$formula, data, job$model,
                          na.action = if (job$model$missing) na.omit else na.pass)
    fit <- fastglm::fastglm(
      model.matrix(terms(frame), frame), frame[[1]], family = family_of(job$model),
      weights = model.weights(frame), offset = model.offset(frame), method = 2  # Cholesky
    )
    cbind(fit$coefficients, fit$se)
  },
  speedglm = function(data, job) {
    fit <- with_columns(speedglm::speedglm, job$formula, data, job$model,
                        family = family_of(job$model), method = "Cholesky", sparse = FALSE)
    cbind(coef(fit), sqrt(diag(vcov(fit))))
  },
  fixest = function(data, job) {
    fit <- with_columns(
      fixest::feglm, job$absorbed_formula, data, job$model, family = family_of(job$model),
      vcov = "iid", ssc = fixest::ssc(K.adj = FALSE), nthreads = job$cores, notes = FALSE,
      spell = reformulate
    )
    as.matrix(fit$coeftable)[, 1:2]
  }
)
