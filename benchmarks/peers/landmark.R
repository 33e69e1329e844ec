# The four Cox-based predictors by way of survival and nlme.
#
#   Rscript landmark.R subjects.csv visits.csv 'log_bili ~ time' 'age + drug' 0,1,2,3 3 [folder]
#
# Trains on the subjects whose id is no multiple of 3 and predicts for the others, all of whom need
# a visit at time 0. Prints each predictor's CPU seconds as JSON. With a folder, also writes the
# risks and the supermodel's coefficients there.
suppressMessages({library(survival); library(nlme)})
args <- commandArgs(trailingOnly = TRUE)
subjects <- read.csv(args[1])
visits <- merge(read.csv(args[2]), subjects[setdiff(names(subjects), c("time", "event"))], by = "id")
visits <- visits[order(visits$id, visits$time), ]
marker <- as.formula(args[3])
response <- all.vars(marker)[1]
covariates <- args[4]
landmarks <- as.numeric(strsplit(args[5], ",")[[1]])
horizon <- as.numeric(args[6])
trains <- function(rows) rows$id %% 3 != 0

at_landmark <- function(s, seen_until = s) {
  rows <- subjects[subjects$time > s, ]
  seen <- visits[visits$time <= seen_until, ]
  seen <- seen[!duplicated(seen$id, fromLast = TRUE), ]
  transform(rows, y = seen[[response]][match(rows$id, seen$id)], s = s, start = s,
            stop = pmin(time, s + horizon), status = event * (time <= s + horizon))
}
cox <- function(outcome, terms, rows) {
  coxph(as.formula(paste(outcome, "~", covariates, "+", terms)), rows[trains(rows), ], model = TRUE)
}
risks <- function(fit, rows, s) {
  new <- rows[!trains(rows), ]
  base <- suppressWarnings(basehaz(fit, centered = FALSE))
  total <- c(0, base$hazard)[findInterval(c(s, s + horizon), base$time) + 1]
  ratio <- exp(predict(fit, new, reference = "zero"))
  data.frame(id = new$id, landmark = s, risk = 1 - exp(-diff(total) * ratio))
}
each_landmark <- function(f) do.call(rbind, lapply(landmarks, f))

baseline_cox <- function() {
  fit <- cox("Surv(time, event)", "y", at_landmark(0))
  each_landmark(function(s) risks(fit, at_landmark(s, 0), s))
}
last_value <- function() each_landmark(function(s) {
  rows <- at_landmark(s)
  risks(cox("Surv(stop, status)", "y", rows), rows, s)
})
supermodel <- function() {
  stacked <- each_landmark(at_landmark)
  super <<- cox("Surv(start, stop, status)", "y + s + I(y * s) + I(s^2) + I(y * s^2) + cluster(id)", stacked)
  each_landmark(function(s) risks(super, stacked[stacked$s == s, ], s))
}
two_stage <- function() {
  # On large cohorts lme reports "false convergence", which by default is an error.
  mixed <- lme(marker, visits[trains(visits), ], ~ time | id, method = "ML",
               control = lmeControl(returnObject = TRUE))
  d <- matrix(getVarCov(mixed), 2)
  mean_at <- function(rows) drop(model.matrix(marker[-2], rows) %*% fixef(mixed))
  visits$residual <- visits[[response]] - mean_at(visits)
  each_landmark(function(s) {
    rows <- at_landmark(s)
    seen <- visits[visits$time <= s, ]
    sums <- with(seen, rowsum(cbind(1, time, time^2, residual, time * residual), id)) / mixed$sigma^2
    b <- apply(sums[as.character(rows$id), ], 1,
               function(x) solve(solve(d) + matrix(x[c(1, 2, 2, 3)], 2), x[4:5]))
    now <- mean_at(transform(rows, time = s))
    rows$value <- now + b[1, ] + b[2, ] * s
    rows$slope <- mean_at(transform(rows, time = s + 1)) - now + b[2, ]
    risks(cox("Surv(stop, status)", "value + slope", rows), rows, s)
  })
}

seconds <- list()
tables <- list()
for (name in c("baseline_cox", "last_value", "supermodel", "two_stage")) {
  used <- replicate(if (nrow(subjects) < 10000) 3 else 1, system.time(tables[[name]] <<- cbind(model = name, get(name)())))
  seconds[[name]] <- median(used["user.self", ] + used["sys.self", ])
}
if (length(args) > 6) {
  table <- transform(do.call(rbind, tables), risk = signif(risk, 10))
  write.csv(table, file.path(args[7], "risks.csv"), row.names = FALSE, quote = FALSE)
  write.csv(data.frame(term = names(coef(super)), estimate = coef(super), se = sqrt(diag(vcov(super)))),
            file.path(args[7], "supermodel.csv"), row.names = FALSE, quote = FALSE)
}
cat(jsonlite::toJSON(seconds, auto_unbox = TRUE))
