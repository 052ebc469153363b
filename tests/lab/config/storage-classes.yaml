apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lab
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: lab.drover.dev/local
volumeBindingMode: "@BINDING@"
allowVolumeExpansion: true
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lab-fixed
provisioner: lab.drover.dev/local
volumeBindingMode: "@BINDING@"
allowVolumeExpansion: false
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lab-disk
provisioner: lab.drover.dev/local
volumeBindingMode: "@BINDING@"
allowVolumeExpansion: true
