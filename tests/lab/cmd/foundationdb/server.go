package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover.dev/lab/internal/member"
)

// Each flag, with the values that it takes. All but the optional ones are required.
var (
	requiredFlags = map[string]string{
		"class": "storage|log|stateless", "cluster_file": "/.+", "seed_cluster_file": "/.+", "datadir": "/.+",
		"logdir": "/.+", "public_address": ".+", "listen_address": ".+", "locality_instance_id": ".+",
		"locality_process_id": ".+", "locality_machineid": ".+", "locality_zoneid": ".+", "locality_dns_name": ".+",
		"memory": `\d+[MG]iB`, "cache_memory": `\d+[MG]iB`,
	}
	optionalFlags = map[string]string{"loggroup": ".+", "trace_format": "xml|json", "knob_[a-z0-9_]+": ".+"}
)

// What a server tells its peers.
type process struct {
	Group, ID, Class, Zone, Public, Version, CommandLine string
	// Whether its name leads to the address that it announces. If not, nobody could really reach it.
	Findable bool
}

type server struct {
	*member.Member
	self        process
	address     string
	clusterFile string
	tls         bool
	mute        bool // with --knob_standin_mute: it listens, but never joins
}

func parseFlags(arguments []string) (map[string]string, error) {
	known, flags := maps.Clone(requiredFlags), map[string]string{}
	maps.Copy(known, optionalFlags)
	for _, argument := range arguments {
		valid := false
		for name, values := range known {
			valid = valid || regexp.MustCompile("^--"+name+"=("+values+")$").MatchString(argument)
		}
		if !valid {
			return nil, fmt.Errorf("ERROR: unknown option or invalid value `%s'", argument)
		}
		name, value, _ := strings.Cut(argument[2:], "=")
		flags[name] = value
	}
	for name := range requiredFlags {
		if flags[name] == "" {
			return nil, fmt.Errorf("ERROR: --%s is required", name)
		}
	}
	return flags, nil
}

// It must be an IP address, never a name. Brackets are allowed around either kind.
func parseAddress(text string, tls bool) (netip.AddrPort, error) {
	plain, isTLS := strings.CutSuffix(text, ":tls")
	host, port, _ := net.SplitHostPort(plain)
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || isTLS != tls {
		return address, fmt.Errorf("ERROR: Could not parse network address `%s', or it does not fit the TLS settings", text)
	}
	return address, nil
}

// The servers of a pod share the file.
func writeConnection(path, connection string) error {
	temporary := path + "." + rand.Text()
	if err := os.WriteFile(temporary, []byte(connection+"\n"), 0o660); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// The seed is read only while the cluster file is absent.
func loadConnection(flags map[string]string) (string, error) {
	connection, err := readConnection(flags["cluster_file"])
	if errors.Is(err, fs.ErrNotExist) {
		connection, err = readConnection(flags["seed_cluster_file"])
	}
	if err != nil {
		return "", err
	}
	return connection, writeConnection(flags["cluster_file"], connection)
}

func runServer(version string, arguments []string) error {
	flags, err := parseFlags(arguments)
	if err != nil {
		return err
	}
	credentials, credentialsErr := loadCredentials()
	tls := credentials != nil
	public, publicErr := parseAddress(flags["public_address"], tls)
	listen, listenErr := parseAddress(flags["listen_address"], tls)
	connection, fileErr := loadConnection(flags)
	coordinators, connectionErr := coordinatorsOf(connection, tls)
	traceErr := os.WriteFile(flags["logdir"]+"/trace."+flags["locality_process_id"]+".xml", nil, 0o660)
	if err := errors.Join(credentialsErr, publicErr, listenErr, fileErr, connectionErr, traceErr); err != nil {
		return err
	}

	s := &server{
		self: process{
			Group: flags["locality_instance_id"], ID: flags["locality_process_id"], Class: flags["class"],
			Zone: flags["locality_zoneid"], Public: public.String(), Version: version,
			CommandLine: strings.Join(os.Args, " "),
		},
		address:     fmt.Sprintf("%s:%d", flags["locality_dns_name"], public.Port()),
		clusterFile: flags["cluster_file"],
		tls:         tls,
		mute:        flags["knob_standin_mute"] != "",
	}
	s.Member, err = member.Open(member.Config{
		Directory: flags["datadir"], Address: s.address, Seeds: coordinators, Protocol: minorOf(version),
		Credentials: credentials, Info: s.self,
	})
	if err != nil {
		return err
	}
	member.Handle(s.Mux, helloPath, func(string, struct{}) (string, error) { return minorOf(version), nil })
	member.Handle(s.Mux, commandPath, s.serve)
	if err := errors.Join(s.adoptDisk(), s.Start(listen.String())); err != nil {
		return err
	}
	go s.lookForOtherVersions(coordinators)
	s.Run(s.tick)
	s.with(func(db *database) { db.judgeDeparture(s.Disk) })
	s.Leave()
	return nil
}

func (s *server) adoptDisk() (err error) {
	s.Update(func(state *member.State, _ []member.Peer) {
		var written string
		if state.Get("format/"+s.Disk, &written) && written > minorOf(s.self.Version) {
			err = errors.New("ERROR: the data files were written by version " + written)
			return
		}
		state.Set("format/"+s.Disk, minorOf(s.self.Version))
	})
	return err
}

func (s *server) lookForOtherVersions(coordinators []string) {
	for _, address := range coordinators {
		var theirs string
		if s.Client.Call(address, helloPath, callTimeout, struct{}{}, &theirs) == nil && theirs != minorOf(s.self.Version) {
			s.with(func(db *database) { db.Violate("two minor versions ran at once") })
		}
	}
}

func (s *server) with(use func(*database)) {
	connection, _ := readConnection(s.clusterFile)
	s.Update(func(state *member.State, live []member.Peer) { use(view(state, live, connection, s.tls)) })
}

func (s *server) tick() {
	s.checkName()
	connection, _ := readConnection(s.clusterFile)
	s.with(func(db *database) {
		if db.connection != connection && writeConnection(s.clusterFile, db.connection) != nil {
			db.Violate("the cluster file is not writable")
		}
		if db.available() && db.live[0].Disk == s.Disk {
			db.distributeData()
		}
	})
}

// A name that cannot be resolved just now changes nothing.
func (s *server) checkName() {
	if s.mute || s.self.Findable && time.Now().Unix()%3 != 0 {
		return
	}
	host, _, _ := net.SplitHostPort(s.address)
	public, _, _ := net.SplitHostPort(s.self.Public)
	if found, err := net.LookupHost(host); err == nil && slices.Contains(found, public) != s.self.Findable {
		s.self.Findable = !s.self.Findable
		s.SetInfo(s.self)
	}
}
