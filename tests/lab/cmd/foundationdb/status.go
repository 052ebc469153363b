package main

import (
	"encoding/json"
	"slices"

	"drover.dev/lab/internal/member"
)

type object = map[string]any

// Like the real one, it may be preceded by a warning.
func printStatus(status object) string {
	text, _ := json.MarshalIndent(status, "", "    ")
	return "WARNING: Long delay (Ctrl-C to interrupt)\n" + string(text) + "\n"
}

func clientStatus(available, quorum bool, coordinators []object) object {
	return object{
		"database_status": object{"available": available},
		"coordinators":    object{"quorum_reachable": quorum, "coordinators": coordinators},
	}
}

func (db *database) status(caller, version string) object {
	var coordinators []object
	for _, address := range db.coordinators {
		_, reachable := db.at(address)
		coordinators = append(coordinators, object{"address": address, "reachable": reachable})
	}
	quorum := db.spareCoordinators() >= 0
	status := object{"client": clientStatus(db.available(), quorum, coordinators)}
	switch {
	case db.available():
		status["cluster"] = db.clusterStatus(caller, version)
	case quorum && db.Mode == "" && !db.mayBeFounded:
		status["cluster"] = object{"layers": object{"_valid": false, "_error": "configurationMissing"}}
	}
	return status
}

func (db *database) clusterStatus(caller, version string) object {
	excluded := []object{}
	for group := range member.All[string](db.State, "excluded/") {
		excluded = append(excluded, object{"locality": localityPrefix + group})
	}
	settings := object{"redundancy_mode": db.Mode, "storage_engine": "ssd-2", "excluded_servers": excluded}
	for name, count := range db.Counts {
		settings[name] = count
	}
	clients := []object{{"address": caller}}
	if address := ""; db.Get(clientRow, &address) {
		clients = append(clients, object{"address": address})
	}
	left := db.copiesLeft()
	state := object{"healthy": left == db.copies(), "min_replicas_remaining": left}
	return object{
		"configuration":     settings,
		"connection_string": db.connection,
		"processes":         db.processStatus(),
		"messages":          []object{},
		"data":              object{"state": state, "team_trackers": []object{{"state": state}}},
		"clients": object{
			"supported_versions": []object{{"client_version": version, "max_protocol_clients": clients}},
		},
		"recovery_state": object{
			"name": "fully_recovered", "active_generations": 1, "seconds_since_last_recovered": db.sinceRecovery().Seconds(),
		},
		"fault_tolerance": object{
			"max_zone_failures_without_losing_data":         left - 1,
			"max_zone_failures_without_losing_availability": min(left-1, db.spareCoordinators()),
		},
	}
}

// A server that is down is simply absent, whatever data it has.
func (db *database) processStatus() object {
	processes, holders, hasController := object{}, db.holders(), false
	for _, r := range db.live {
		_, excluded := db.excludedSince(r.Group)
		roles := []object{}
		if _, holds := holders[r.Disk]; holds {
			roles = append(roles, object{"role": r.Class})
		}
		if slices.Contains(db.coordinators, r.Address) {
			roles = append(roles, object{"role": "coordinator"})
		}
		if !excluded && !hasController {
			roles, hasController = append(roles, object{"role": "cluster_controller"}), true
		}
		processes[r.Disk] = object{
			"address": r.Public, "version": r.Version, "excluded": excluded, "roles": roles, "command_line": r.CommandLine,
			"locality": object{"instance_id": r.Group, "process_id": r.ID, "processid": r.Disk, "zoneid": r.Zone},
		}
	}
	return processes
}
