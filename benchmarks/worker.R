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
    values <- readBin(file.path(folder, name), column$kind, layout$rows)
    if (is.null(column$levels)) return(values)
    structure(values + 1L, levels = column$levels, class = c(if (column$ordered) "ordered", "factor"))
  }, names(layout$columns), layout$columns))
}

fit_task <- function(job) {
  data <- read_frame(job$data)
  list(
    call = function() fitters[[contender]](data, job),
    numbers = function(result) {
      rows <- match(job$compared, sub("^count_", "", rownames(result)))
      list(result[rows, 1], result[rows, 2])
    }
  )
}

feature_task <- function(job) {
  scope <- globalenv()  # where R's add-ons look for a fit's data and formula
  scope$data <- read_frame(job$data)
  scope$formula <- as.formula(job$formula, env = scope)
  scope$file <- tempfile(tmpdir = dirname(job$file))
  scope$cores <- job$cores
  if (!is.null(job$new)) scope$new <- read_frame(job$new)
  eval(parse(text = job$r_set_up), scope)  # R caches nothing on a fit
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
    rm(list = c("data", "formula", "fit", "new"), envir = globalenv())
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
                    error = function(e) list(failure = conditionMessage(e)))
  cat("\n@reply", jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA, na = "null"), "\n")
  flush(stdout())
}
