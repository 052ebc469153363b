// Package kube is the little of a Kubernetes client that the lab's programs need.
package kube

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// Map is a JSON object.
type Map = map[string]any

// Client talks to one API server.
type Client struct {
	server, token, agent string
	http                 *http.Client
}

// Connect reads a kubeconfig as the lab writes it: JSON, with one cluster and one token.
func Connect(kubeconfig, agent string) (*Client, error) {
	var config struct {
		Clusters [1]struct {
			Cluster struct {
				Server string
				CA     string `json:"certificate-authority"`
			}
		}
		Users [1]struct{ User struct{ Token string } }
	}
	text, err := os.ReadFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return nil, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	cluster := config.Clusters[0].Cluster
	ca, err := os.ReadFile(cluster.CA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	return &Client{cluster.Server, config.Users[0].User.Token, agent, &http.Client{Transport: transport}}, nil
}

type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string { return r.text }

// Ignore drops an error that is the API server's answer with the given HTTP status.
func Ignore(code int, err error) error {
	if r, ok := errors.AsType[*refusal](err); ok && r.code == code {
		return nil
	}
	return err
}

func (c *Client) open(method, path string, body any) (io.ReadCloser, error) {
	var text bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&text).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, c.server+path, &text)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", c.agent)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		defer reply.Body.Close()
		why, _ := io.ReadAll(reply.Body)
		return nil, &refusal{reply.StatusCode, fmt.Sprintf("%s %s: %s", method, path, bytes.TrimSpace(why))}
	}
	return reply.Body, nil
}

func (c *Client) send(method, path string, body any) error {
	reply, err := c.open(method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, err = io.Copy(io.Discard, reply)
	return err
}

// Get reads an object or a list from the server.
func (c *Client) Get(path string, into any) error {
	reply, err := c.open(http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(reply).Decode(into)
}

// Create succeeds if the object exists already.
func (c *Client) Create(path string, object any) error {
	return Ignore(http.StatusConflict, c.send(http.MethodPost, path, object))
}

// Update merges a patch into the version of an object that the caller saw. If the object has changed or gone since,
// nothing happens: the watch will bring the news.
func (c *Client) Update(path string, seen *Meta, patch Map) error {
	metadata, _ := patch["metadata"].(Map)
	if metadata == nil {
		metadata = Map{}
	}
	metadata["resourceVersion"] = seen.ResourceVersion
	patch["metadata"] = metadata
	return ignoreStale(c.send(http.MethodPatch, path, patch))
}

// Delete removes the version of an object that the caller saw, without a grace period. Staleness is as for Update.
func (c *Client) Delete(path string, seen *Meta) error {
	return ignoreStale(c.send(http.MethodDelete, path, Map{
		"gracePeriodSeconds": 0,
		"preconditions":      Map{"uid": seen.UID, "resourceVersion": seen.ResourceVersion},
	}))
}

func ignoreStale(err error) error {
	return Ignore(http.StatusNotFound, Ignore(http.StatusConflict, err))
}
