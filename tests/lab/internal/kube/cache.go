package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"
)

// Cache mirrors every object of one kind. T is a pointer to a struct with the fields that the caller reads.
type Cache[T Object] struct {
	client   *Client
	resource Resource
	changed  func(T)
	mutex    sync.RWMutex
	objects  map[Key]T
}

// Watch returns once the cache is full. It calls changed for every object that is listed, changes or goes.
func Watch[T Object](client *Client, resource Resource, changed func(T)) *Cache[T] {
	c := &Cache[T]{client: client, resource: resource, changed: changed}
	full := make(chan struct{})
	markFull := sync.OnceFunc(func() { close(full) })
	go func() {
		for {
			version, err := c.list()
			for err == nil {
				markFull()
				version, err = c.follow(version)
			}
			log.Printf("watch %s: %v", resource.plural, err)
			time.Sleep(time.Second)
		}
	}()
	<-full
	return c
}

// Get returns nil if there is no such object. The caller must not change the result.
func (c *Cache[T]) Get(key Key) T {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.objects[key]
}

func (c *Cache[T]) list() (string, error) {
	var list struct {
		Metadata Meta
		Items    []T
	}
	if err := c.client.Get(c.resource.In(""), &list); err != nil {
		return "", err
	}
	objects := make(map[Key]T, len(list.Items))
	for _, object := range list.Items {
		objects[object.Metadata().Key()] = object
	}
	c.mutex.Lock()
	before := c.objects
	c.objects = objects
	c.mutex.Unlock()
	for _, object := range before {
		c.changed(object)
	}
	for _, object := range list.Items {
		c.changed(object)
	}
	return list.Metadata.ResourceVersion, nil
}

// follow applies events until the server ends the watch, and returns the version to resume from.
func (c *Cache[T]) follow(version string) (string, error) {
	stream, err := c.client.open(http.MethodGet, c.resource.In("")+"?watch=true&resourceVersion="+version, nil)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   string
			Object T
		}
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF):
			return version, nil
		case event.Type == "ERROR":
			return "", fmt.Errorf("the server cannot resume from version %s", version)
		case err != nil:
			return "", err
		}
		meta := event.Object.Metadata()
		version = meta.ResourceVersion
		c.mutex.Lock()
		if event.Type == "DELETED" {
			delete(c.objects, meta.Key())
		} else {
			c.objects[meta.Key()] = event.Object
		}
		c.mutex.Unlock()
		c.changed(event.Object)
	}
}
