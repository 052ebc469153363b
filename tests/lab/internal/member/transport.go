package member

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// Credentials are one side of mutual TLS. A nil *Credentials means plain text.
type Credentials struct {
	Pair  tls.Certificate
	Roots *x509.CertPool
	// The name that a server's certificate must hold. By default it is the host that was dialled.
	ServerName string
	// Accept a server of any name, if a trusted CA signed its certificate.
	AnyName bool
}

// LoadCredentials reads PEM files, once: a renewed certificate needs a restart.
func LoadCredentials(caFile, certFile, keyFile string) (*Credentials, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", certFile, err)
	}
	authorities, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	c := &Credentials{Pair: pair, Roots: x509.NewCertPool()}
	if !c.Roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return c, nil
}

// Listen opens a port. Peer ports take tls.RequireAndVerifyClientCert.
func (c *Credentials) Listen(address string, clients tls.ClientAuthType) (net.Listener, error) {
	if c == nil {
		return net.Listen("tcp", address)
	}
	config := &tls.Config{Certificates: []tls.Certificate{c.Pair}, ClientCAs: c.Roots, ClientAuth: clients}
	return tls.Listen("tcp", address, config)
}

func (c *Credentials) verifyChain(connection tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: c.Roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range connection.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := connection.PeerCertificates[0].Verify(options)
	return err
}

// A Client calls what Handle serves, and keeps its connections.
type Client struct {
	scheme string
	http   http.Client
}

func (c *Credentials) Client() *Client {
	transport := &http.Transport{IdleConnTimeout: time.Minute, DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext}
	if c == nil {
		return &Client{"http", http.Client{Transport: transport}}
	}
	config := &tls.Config{Certificates: []tls.Certificate{c.Pair}, RootCAs: c.Roots, ServerName: c.ServerName}
	if c.AnyName {
		config.InsecureSkipVerify, config.VerifyConnection = true, c.verifyChain
	}
	transport.TLSClientConfig = config
	return &Client{"https", http.Client{Transport: transport}}
}

// A Refusal is a handler's error, as its caller gets it. Any other error of Call means that no handler answered.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Call sends request to host:port and decodes the answer into reply, which may be nil.
func (c *Client) Call(address, path string, timeout time.Duration, request, reply any) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, "POST", c.scheme+"://"+address+path, bytes.NewReader(encode(request)))
	if err != nil {
		return err
	}
	response, err := c.http.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusConflict:
		return Refusal(strings.TrimSpace(string(body)))
	case response.StatusCode != http.StatusOK:
		return errors.New(address + path + ": " + response.Status)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(body, reply)
}

// Handle serves a call. The caller is the common name of the client's certificate, if there is one.
func Handle[Request, Reply any](mux *http.ServeMux, path string, serve func(caller string, request Request) (Reply, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		caller := ""
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			caller = r.TLS.PeerCertificates[0].Subject.CommonName
		}
		reply, err := serve(caller, request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		w.Write(encode(reply))
	})
}

func encode(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
