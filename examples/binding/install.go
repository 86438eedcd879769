// Download and verify a plugin.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
)

//go:embed plugins.json
var manifest []byte

type plugin struct{ Name, Platform, URL, SHA256, Library string }

func main() {
	var all struct{ Plugins []plugin }
	check(json.Unmarshal(manifest, &all))
	for _, p := range all.Plugins {
		if p.Name == os.Args[1] && p.Platform == os.Args[2] {
			fmt.Println(install(p, "plugin"))
			return
		}
	}
	log.Fatalf("no %s plugin for %s", os.Args[1], os.Args[2])
}

func install(p plugin, folder string) string {
	response := must(http.Get(p.URL))
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))
	if fmt.Sprintf("%x", sha256.Sum256(data)) != p.SHA256 {
		log.Fatalf("hash mismatch for %s (%s)", p.URL, response.Status)
	}
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(data))))
	for path.Clean(must(archive.Next()).Name) != p.Library {
	}
	library := path.Join(folder, path.Base(p.Library))
	check(os.MkdirAll(folder, 0o755))
	check(os.WriteFile(library, must(io.ReadAll(archive)), 0o755))
	return library
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
