package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const year = 365 * 24 * time.Hour

// sign makes a key and its certificate. Without an authority, that signs itself.
func sign(template *x509.Certificate, lifetime time.Duration, authority *tls.Certificate) (crt, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	if crt, err = x509.CreateCertificate(rand.Reader, template, authority.Leaf, private.Public(), authority.PrivateKey); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: crt}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}

func (c *DroverCluster) record() ([]byte, error) {
	components := map[string]any{}
	for _, r := range roles {
		var members []map[string]int32
		for ordinal := range r.replicas {
			members = append(members, map[string]int32{"ordinal": ordinal})
		}
		components[r.name] = map[string]any{"role": r.name, "members": members, "storage": r.disk}
	}
	return json.Marshal(map[string]any{
		"format": 1, "engine": c.Spec.Engine, "tlsDisabled": false, "token": rand.Text(), "domain": "cluster.local",
		"components": components, "version": c.Spec.Version, "image": c.image(), "revision": 1,
	})
}

func (c *DroverCluster) identity() (*corev1.Secret, error) {
	record, err := c.record()
	if err != nil {
		return nil, err
	}
	crt, key, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: c.Name + " CA", Organization: []string{"Drover"}},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, 10*year, nil)
	secret := &corev1.Secret{ObjectMeta: c.meta("identity", "cluster"), Data: map[string][]byte{
		"record": record, "server-ca.crt": crt, "server-ca.key": key,
	}}
	secret.OwnerReferences = nil // it outlives the cluster
	for _, name := range []string{"access-key", "secret-key", "volume-jwt-key", "filer-jwt-key"} {
		secret.Data[name] = []byte(rand.Text())
	}
	return secret, err
}

func (c *DroverCluster) certified(suffix string, identity *corev1.Secret, template *x509.Certificate) (*corev1.Secret, error) {
	authority, err := tls.X509KeyPair(identity.Data["server-ca.crt"], identity.Data["server-ca.key"])
	if err != nil {
		return nil, err
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	crt, key, err := sign(template, year, &authority)
	secret := &corev1.Secret{ObjectMeta: c.meta(suffix, "cluster"), Data: map[string][]byte{
		"ca.crt": identity.Data["server-ca.crt"], "tls.crt": crt, "tls.key": key,
	}}
	secret.Annotations["drover.dev/renew-after"] = time.Now().Add(year * 2 / 3).UTC().Format(time.RFC3339)
	secret.Annotations["drover.dev/seal"] = fmt.Sprintf("%016x", fingerprint(crt))
	return secret, err
}

func (c *DroverCluster) serverSecret(identity *corev1.Secret) (*corev1.Secret, error) {
	names := []string{"localhost"}
	for _, r := range roles {
		service := c.child(r.name)
		names = append(names, "*."+c.peerDomain(r), "*."+service+"-peer."+c.Namespace+".svc", c.peerDomain(r),
			service, service+"."+c.Namespace, c.host(r), c.host(r)+".cluster.local")
	}
	return c.certified("server-tls", identity, &x509.Certificate{
		DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

func (c *DroverCluster) clientSecret(identity *corev1.Secret) (*corev1.Secret, error) {
	secret, err := c.certified("client", identity, &x509.Certificate{Subject: pkix.Name{CommonName: "client"}})
	if err != nil {
		return nil, err
	}
	secret.Data["uri"] = []byte(c.endpoint(gateway))
	secret.Data["endpoints"] = []byte(c.masters())
	for _, name := range []string{"access-key", "secret-key", "filer-jwt-key"} {
		secret.Data[name] = identity.Data[name]
	}
	return secret, nil
}
