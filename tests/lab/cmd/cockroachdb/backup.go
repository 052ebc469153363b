package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"drover.dev/lab/internal/member"
)

const (
	authoritySetting = "setting/cloudstorage.http.custom_ca"
	restoreJob       = "restore"
	latestFile       = "/metadata/latest/LATEST"
)

func trustStore(m *model, groups []string) (result, error) {
	pem, err := hex.DecodeString(groups[1])
	m.Set(authoritySetting, string(pem))
	return result{Note: "SET CLUSTER SETTING"}, err
}

func signature(key string, parts ...string) string {
	secret := []byte("AWS4" + key)
	for _, part := range parts {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(part))
		secret = mac.Sum(nil)
	}
	return hex.EncodeToString(secret)
}

func sign(request *http.Request, body []byte, options url.Values) {
	const signed = "host;x-amz-content-sha256;x-amz-date"
	now, digest := time.Now().UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", sha256.Sum256(body))
	scope := []string{now[:8], options.Get("AWS_REGION"), "s3", "aws4_request"}
	canonical := fmt.Sprintf("%s\n%s\n\nhost:%s\nx-amz-content-sha256:%s\nx-amz-date:%s\n\n%s\n%[4]s",
		request.Method, request.URL.Path, request.URL.Host, digest, now, signed)
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", now, strings.Join(scope, "/"), sha256.Sum256([]byte(canonical)))
	request.Header.Set("X-Amz-Date", now)
	request.Header.Set("X-Amz-Content-Sha256", digest)
	request.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
		options.Get("AWS_ACCESS_KEY_ID"), strings.Join(scope, "/"), signed,
		signature(options.Get("AWS_SECRET_ACCESS_KEY"), append(scope, text)...)))
}

// exchange reads or writes a file under the URI. Its errors quote the URI, keys and all.
func (m *model) exchange(method, uri, file string, body []byte) ([]byte, error) {
	place, err := url.Parse(uri)
	if err != nil {
		return nil, err
	}
	if place.Query().Get("AWS_USE_PATH_STYLE") != "true" {
		return nil, fmt.Errorf("lookup of a host for bucket %s: no such host", place.Host)
	}
	var authority string
	roots := x509.NewCertPool()
	m.Get(authoritySetting, &authority)
	roots.AppendCertsFromPEM([]byte(authority))
	client := http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}
	target := place.Query().Get("AWS_ENDPOINT") + "/" + place.Host + place.Path + file
	request, err := http.NewRequest(method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	sign(request, body, place.Query())
	reply, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", uri, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", uri, reply.Status)
	}
	return io.ReadAll(reply.Body)
}

func backUp(m *model, groups []string) (result, error) {
	folder := time.Now().Format("/2006/01/02-150405.00")
	rows, _ := json.Marshal(member.All[bool](m.State, "row/"))
	if _, err := m.exchange(http.MethodPut, groups[1], folder+"/data/1.sst", rows); err != nil {
		return result{}, err
	}
	_, err := m.exchange(http.MethodPut, groups[1], latestFile, []byte(folder))
	return result{Table: [][]string{{"status"}, {"succeeded"}}}, err
}

func restore(m *model, groups []string) (result, error) {
	if len(member.All[bool](m.State, "row/")) > 0 {
		return result{}, errors.New("full cluster restore can only be run on a cluster with no tables or databases")
	}
	folder, err := m.exchange(http.MethodGet, groups[1], latestFile, nil)
	if err != nil {
		return result{}, err
	}
	text, err := m.exchange(http.MethodGet, groups[1], string(folder)+"/data/1.sst", nil)
	var rows map[string]bool
	if err = errors.Join(err, json.Unmarshal(text, &rows)); err != nil {
		return result{}, err
	}
	for key := range rows {
		m.Set("row/"+key, true)
	}
	place, _, _ := strings.Cut(groups[1], "?")
	m.Set(restoreJob, place)
	return result{Table: [][]string{{"status"}, {"succeeded"}}}, nil
}

func showRestore(m *model, groups []string) (result, error) {
	table := [][]string{{"status"}}
	if place := ""; m.Get(restoreJob, &place) && strings.Contains(place, groups[1]) {
		table = append(table, []string{"succeeded"})
	}
	return result{Table: table}, nil
}
