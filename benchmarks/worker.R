# One R contender, answering JSON requests on standard input. It mirrors worker.py.
library(splines)
options(warn = -1)
arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "fitters.R"))
contender <- arguments[2]
task <- NULL

read_frame <- function(folder) {
  layout <- jsonlite::read_json(file.path(folder, "columns.json"), simplifyVector = TRUE)
  list2DF(Map(function(name, column) {
    path <- file.path(folder, name)
    if (column$kind == "number") return(readBin(path, "double", layout$rows))
    text <- c(NA, column$levels)[readBin(path, "integer", layout$rows) + 2L]
    if (column$kind == "text") text else factor(text, column$levels)
  }, names(layout$columns), layout$columns))
}

fit_task <- function(job) {
  data <- read_frame(job$data)
  list(
    call = function() fitters[[contender]](data, job),
    numbers = function(result) list(result[job$compared, 1], result[job$compared, 2])
  )
}

feature_task <- function(job) {
  scope <- new.env()
  scope$data <- read_frame(job$data)
  scope$formula <- as.formula(job$formula, env = scope)
  scope$png_file <- tempfile(fileext = ".png")
  if (!is.null(job$new)) scope$new <- read_frame(job$new)
  evalq(fit <- glm(formula, binomial, data), scope)  # R caches nothing on a fit
  code <- parse(text = job$r)
  lapply(regmatches(job$r, gregexpr("\\w+(?=::)", job$r, perl = TRUE))[[1]], loadNamespace)
  list(
    call = function() eval(code, scope),
    numbers = function(result) if (is.numeric(result)) list(head(c(result), job$checked))
  )
}

handlers <- list(
  hello = function(request) list(pid = Sys.getpid()),
  prepare = function(job) {
    task <<- if (is.null(job$feature)) fit_task(job) else feature_task(job)
    list(ready = TRUE)
  },
  release = function(request) {
    task <<- NULL
    handlers$tidy(request)
  },
  tidy = function(request) {
    gc()
    list(ready = TRUE)
  },
  time = function(request) {
    now <- function() as.numeric(Sys.time())  # microseconds, where proc.time has milliseconds
    seconds <- c()
    deadline <- now() + request$at_least
    repeat {
      start <- now()
      result <- task$call()
      seconds <- c(seconds, now() - start)
      if (now() >= deadline) break
    }
    list(seconds = median(seconds), numbers = lapply(task$numbers(result), \(x) I(unname(x))))
  }
)

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- jsonlite::fromJSON(line)
  reply <- tryCatch(handlers[[request$do]](request),
                    error = function(e) list(failure = paste("error:", conditionMessage(e))))
  cat("\n@reply", jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA, na = "null"), "\n")
  flush(stdout())
}
