/* Each scenario but `create` starts from converged clusters on a whole, idle fleet. */
#pragma once

#include "bench/fleet.h"
#include "bench/observer.h"
#include "bench/report.h"

typedef bool scenario_fn(struct bench *);

scenario_fn run_create, run_rest;
scenario_fn run_baseline, run_worker_added, run_worker_stopped, run_leader_stopped;
scenario_fn run_leader_killed, run_worker_killed, run_worker_frozen, run_balance;
scenario_fn run_flood; /* leaves the fleet busy, so it comes last */
