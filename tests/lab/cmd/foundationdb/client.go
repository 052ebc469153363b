package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"drover.dev/lab/internal/member"
)

const (
	helloPath   = "/hello"
	commandPath = "/command"
	callTimeout = 5 * time.Second
	retryPause  = 500 * time.Millisecond
)

type client struct {
	*member.Client
	coordinators []string
	version      string
}

func connect(clusterFile, version string) (client, error) {
	credentials, credentialsErr := loadCredentials()
	connection, fileErr := readConnection(clusterFile)
	coordinators, connectionErr := coordinatorsOf(connection, credentials != nil)
	return client{credentials.Client(), coordinators, version}, errors.Join(credentialsErr, fileErr, connectionErr)
}

func runClient(version string, arguments []string) error {
	flags := flag.NewFlagSet("fdbcli", flag.ContinueOnError)
	clusterFile, commands := flags.String("C", "", "the cluster file"), flags.String("exec", "", "commands")
	timeout := flags.Int("timeout", 0, "seconds; without it, a command may wait for ever")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	c, err := connect(*clusterFile, version)
	if err != nil {
		return err
	}
	if *timeout > 0 {
		time.AfterFunc(time.Duration(*timeout)*time.Second, func() {
			fmt.Fprintln(os.Stderr, "Specified timeout reached -- exiting...")
			os.Exit(1)
		})
	}

	mayWrite := false
	for command := range strings.SplitSeq(*commands, ";") {
		words := strings.Fields(command)
		switch {
		case len(words) == 0:
		case slices.Equal(words, []string{"writemode", "on"}):
			mayWrite = true
		case (words[0] == "set" || words[0] == "clear") && !mayWrite:
			return errors.New("ERROR: writemode must be enabled to set or clear keys in the database")
		default:
			out := c.run(words)
			// Gives a test the time to kill whoever waits for this answer.
			if os.Getenv("STANDIN_SLOW_CREATE") != "" && strings.HasPrefix(out.Out, "Database created") {
				time.Sleep(time.Minute)
			}
			fmt.Print(out.Out)
			if out.Failed {
				return errors.New(strings.TrimSpace(out.Err))
			}
			fmt.Fprint(os.Stderr, out.Err)
		}
	}
	return nil
}

// find returns the first coordinator that answers in the client's minor version, or "".
func (c client) find() string {
	found := make(chan string, len(c.coordinators))
	for _, address := range c.coordinators {
		go func() {
			var theirs string
			if c.Call(address, helloPath, callTimeout, struct{}{}, &theirs) != nil || theirs != minorOf(c.version) {
				address = ""
			}
			found <- address
		}()
	}
	for range c.coordinators {
		if address := <-found; address != "" {
			return address
		}
	}
	return ""
}

func (c client) run(words []string) result {
	r := request{words, ownAddress(), rand.Text()}
	if len(words) > 1 && words[0] == "configure" && words[1] == "new" {
		c.coordinators = c.coordinators[:1] // see hearFounder
	}
	for ; ; time.Sleep(retryPause) {
		address := c.find()
		if address == "" && words[0] == "status" { // it exits with 0 even so
			return result{Out: printStatus(object{"client": clientStatus(false, false, nil)})}
		}
		var out result
		if address != "" && c.Call(address, commandPath, callTimeout, r, &out) == nil && !out.Blocked {
			return out
		}
	}
}

func ownAddress() string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if ip := address.(*net.IPNet).IP; ip.IsGlobalUnicast() {
			return net.JoinHostPort(ip.String(), "40000")
		}
	}
	return ""
}
