package main

import (
	"encoding/csv"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"drover.dev/lab/internal/member"
)

// A result is what a command prints.
type result struct {
	Table [][]string
	Note  string
}

type client struct {
	*security
	host, url, format string
	timeout           time.Duration
}

func clientFlags(flags *flag.FlagSet) *client {
	c := &client{security: securityFlags(flags), timeout: time.Hour}
	flags.StringVar(&c.host, "host", "localhost", "")
	flags.StringVar(&c.url, "url", "", "")
	flags.StringVar(&c.format, "format", "tsv", "")
	return c
}

func (c *client) connect() (*member.Client, string) {
	if c.url == "" {
		if _, _, err := net.SplitHostPort(c.host); err != nil {
			c.host += ":26257" // for every command, even those that the SQL port does not serve
		}
		return c.load("client.root").Client(), c.host
	}
	parts := must(url.Parse(c.url))
	query := parts.Query()
	if parts.Scheme != "postgresql" || parts.User.Username() != "root" {
		die(exitBadFlag, "invalid --url")
	}
	var credentials *member.Credentials
	if query.Get("sslmode") != "disable" {
		credentials = loadCredentials(query.Get("sslrootcert"), query.Get("sslcert"), query.Get("sslkey"))
	}
	return credentials.Client(), parts.Host
}

func (c *client) run(path, request string) {
	var reply result
	connection, address := c.connect()
	if err := connection.Call(address, path, c.timeout, request, &reply); err != nil {
		die(exitFailed, "%v", err)
	}
	table := csv.NewWriter(os.Stdout)
	if c.format != "csv" {
		table.Comma = '\t'
	}
	table.WriteAll(reply.Table)
	if reply.Note != "" {
		fmt.Println(reply.Note)
	}
}

func initialise(flags *flag.FlagSet, arguments []string) {
	c := clientFlags(flags)
	parse(flags, arguments, 0)
	c.run("/init", "")
}

func listNodes(flags *flag.FlagSet, arguments []string) {
	c := clientFlags(flags)
	all := flags.Bool("decommission", false, "")
	flags.DurationVar(&c.timeout, "timeout", c.timeout, "")
	if parse(flags, arguments, 0); !*all {
		die(exitBadFlag, "the stand-in lists nodes only with --decommission")
	}
	c.run("/status", "")
}

func changeNode(flags *flag.FlagSet, arguments []string) {
	c, verb, wait := clientFlags(flags), strings.TrimPrefix(flags.Name(), "node "), new("none")
	if verb == "decommission" {
		wait = flags.String("wait", "all", "")
	}
	id := parse(flags, arguments, 1)[0]
	if *wait != "none" {
		die(exitBadFlag, "the stand-in decommissions only with --wait=none")
	}
	c.run("/"+verb, id)
}

func runSQL(flags *flag.FlagSet, arguments []string) {
	c := clientFlags(flags)
	c.timeout = 10 * time.Second
	given := flags.String("e", "", "")
	if parse(flags, arguments, 0); *given != "" {
		c.run("/sql", *given)
		return
	}
	for line := range strings.Lines(string(must(io.ReadAll(os.Stdin)))) {
		c.run("/sql", strings.TrimSpace(line))
	}
}
