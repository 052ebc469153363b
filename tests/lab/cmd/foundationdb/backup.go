package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"drover.dev/lab/internal/member"
)

const (
	agentMark   = "agent-runs" // beside the cluster file: a file:// backup needs its agent on the same disk
	rangeFile   = "kvranges/snapshot.000000000000001000/0/range,1000,5f3a,1048576"
	restoredKey = "restored"
)

func (db *database) dumpRows() result {
	rows, _ := json.Marshal(member.All[string](db.State, "row/"))
	return result{Out: string(rows)}
}

func (db *database) loadRows(text string) result {
	var rows map[string]string
	if err := json.Unmarshal([]byte(text), &rows); err != nil {
		return refuse("%v", err)
	}
	if len(member.All[string](db.State, "row/")) > 0 {
		return refuse("Attempted to restore into a non-empty destination database")
	}
	for key, value := range rows {
		db.Set("row/"+key, value)
	}
	db.Set(restoredKey, true)
	return result{}
}

func (db *database) restoreStatus() result {
	if done := false; db.Get(restoredKey, &done) {
		return result{Out: "Tag: drover  UID: 1  State: completed  Blocks: 1/1\n"}
	}
	return result{}
}

func runAgent(arguments []string) error {
	if len(arguments) != 2 || arguments[0] != "-C" {
		return errors.New("usage: backup_agent -C FILE")
	}
	if err := os.WriteFile(filepath.Join(filepath.Dir(arguments[1]), agentMark), nil, 0o600); err != nil {
		return err
	}
	time.Sleep(time.Hour)
	return nil
}

func awaitAgent(clusterFile string) error {
	for range 100 {
		if _, err := os.Stat(filepath.Join(filepath.Dir(clusterFile), agentMark)); err == nil {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return errors.New("ERROR: no backup agents are responding")
}

// runBackupTool is both fdbbackup and fdbrestore.
func runBackupTool(tool, version string, arguments []string) error {
	flags := flag.NewFlagSet(tool, flag.ContinueOnError)
	names := map[string][2]string{"fdbbackup": {"C", "d"}, "fdbrestore": {"dest-cluster-file", "r"}}[tool]
	clusterFile, url := flags.String(names[0], "", ""), flags.String(names[1], "", "")
	flags.String("t", "default", "")
	waits := flags.Bool("w", false, "")
	if len(arguments) == 0 || flags.Parse(arguments[1:]) != nil {
		return errors.New("ERROR: invalid command line")
	}
	action, folder := tool+" "+arguments[0], strings.TrimPrefix(*url, "file://")
	if action == "fdbbackup describe" {
		_, err := os.Stat(filepath.Join(folder, rangeFile))
		fmt.Printf("URL: %s\nRestorable: %t\n", *url, err == nil)
		return nil
	}
	c, err := connect(*clusterFile, version)
	if err == nil && *waits {
		err = awaitAgent(*clusterFile)
	}
	if err != nil {
		return err
	}

	switch {
	case action == "fdbbackup start" && *waits:
		file := filepath.Join(folder, time.Now().Format("backup-2006-01-02-15-04-05.000000"), rangeFile)
		return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(c.run([]string{"dump"}).Out), 0o600))
	case action == "fdbrestore start" && *waits:
		rows, err := os.ReadFile(filepath.Join(folder, rangeFile))
		if err != nil {
			return err
		}
		if out := c.run([]string{"load", string(rows)}); out.Failed {
			return errors.New(out.Err)
		}
		return nil
	case action == "fdbrestore status":
		fmt.Print(c.run([]string{"restore-status"}).Out)
		return nil
	case action == "fdbbackup abort":
		return errors.New("ERROR: A backup was not running")
	}
	return fmt.Errorf("ERROR: the stand-in does not know %q", arguments)
}
