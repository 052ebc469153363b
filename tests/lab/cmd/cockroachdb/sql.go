package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"drover.dev/lab/internal/member"
)

const (
	preserveOption = "cluster.preserve_downgrade_option"
	rebalanceRate  = "kv.snapshot_rebalance.max_rate"
	settingName    = `(enterprise\.license|` + preserveOption + `|` + rebalanceRate + `)`
)

var statements = map[string]func(m *model, groups []string) (result, error){
	`SET CLUSTER SETTING ` + settingName + ` ?= ?'([^']*)'`: set,
	`RESET CLUSTER SETTING ` + settingName: func(m *model, groups []string) (result, error) {
		m.Delete("setting/" + groups[1])
		return result{Note: "SET CLUSTER SETTING"}, nil
	},
	`SHOW CLUSTER SETTING (version|` + settingName + `)`: func(m *model, groups []string) (result, error) {
		return result{Table: [][]string{{groups[1]}, {m.setting(groups[1])}}}, nil
	},
	`CREATE TABLE IF NOT EXISTS kv \(k STRING PRIMARY KEY\)`: func(*model, []string) (result, error) {
		return result{Note: "CREATE TABLE"}, nil
	},
	`UPSERT INTO kv VALUES \('([^']*)'\)`: func(m *model, groups []string) (result, error) {
		m.Set("row/"+groups[1], true)
		return result{Note: "INSERT 0 1"}, nil
	},
	`SET CLUSTER SETTING cloudstorage\.http\.custom_ca = convert_from\(decode\('(\w+)', 'hex'\), 'UTF8'\)`: trustStore,
	`SELECT status FROM \[SHOW JOBS\] WHERE job_type = 'RESTORE' AND description LIKE '%(.+)%' ORDER .*`:   showRestore,
	`BACKUP INTO '([^']*)'`:            backUp,
	`RESTORE FROM LATEST IN '([^']*)'`: restore,
	`SELECT k FROM kv`: func(m *model, _ []string) (result, error) {
		keys := slices.Sorted(maps.Keys(member.All[bool](m.State, "row/")))
		return result{Table: slices.Collect(slices.Chunk(append([]string{"k"}, keys...), 1))}, nil
	},
}

func execute(m *model, statement string) (result, error) {
	for pattern, run := range statements {
		if groups := regexp.MustCompile("^" + pattern + ";?$").FindStringSubmatch(statement); groups != nil {
			return run(m, groups)
		}
	}
	return result{}, fmt.Errorf("syntax error in %q", statement)
}

func set(m *model, groups []string) (result, error) {
	name, value := groups[1], groups[2]
	if name == preserveOption && value != m.setting("version") {
		return result{}, fmt.Errorf("cannot set %s to %s (cluster version is %s)", name, value, m.setting("version"))
	}
	if name == "enterprise.license" && !strings.HasPrefix(value, "crl-0-") {
		return result{}, fmt.Errorf("invalid license string %q", value)
	}
	m.Set("setting/"+name, value)
	return result{Note: "SET CLUSTER SETTING"}, nil
}
