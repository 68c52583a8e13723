# No `discover`: a match would take over an Application and make its other resources prunable.
# No `version`: it would become part of the name that every Application must give.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: rolecast
spec:
  generate:
    command: [rolecast, argocd]
  parameters:
    static:
    - {name: inputs, collectionType: array, title: "Paths to read, relative to the Application's path"}
    - {name: config, title: "Config file other than rolecast.yaml"}
    - {name: cluster, title: "Which of the config's clusters to render"}
    - {name: installNamespace, title: "Namespace that CSVs install into"}
    - {name: targetNamespaces, collectionType: array, title: "Targets where there is no OperatorGroup; * is all"}
    - {name: catalog, collectionType: array, title: "Catalogs, each as [SOURCE=]PATH"}
    - {name: openshiftVersion, title: "OpenShift release, to choose among the catalogs in the lock"}
    - {name: image, collectionType: array, title: "Catalog images in the lock, each as SOURCE=REF"}
    - {name: pin, collectionType: array, title: "Bundles to use, each as PACKAGE=CSV"}
    - {name: skipPackage, collectionType: array, title: "Packages to leave out"}
    - {name: exclude, collectionType: array, title: "Files to leave out"}
    - {name: raw, itemType: boolean, title: "Read files without building their kustomization"}
    - {name: all, itemType: boolean, title: "Also objects that the installer will fight over"}
    - {name: platform, title: "kubernetes, openshift or eks"}
    - {name: olmVersion, title: "OLM's release"}
    - {name: olmV1Version, title: "OLM v1's release"}
    - {name: olmV1WatchNamespaces, itemType: boolean, title: "OLM v1's feature gate for watchNamespace is on"}
    - {name: upgradeFrom, collectionType: array, title: "Installed bundles, each as PACKAGE=CSV"}
    - {name: kotsVersion, title: "KOTS' release"}
    - {name: kotsMinimalRbac, itemType: boolean, title: "KOTS is installed with --use-minimal-rbac"}
    - {name: kotsAllInstalls, itemType: boolean, title: "The input holds every KOTS install of the cluster"}
    - {name: kubermaticCluster, title: "master, seed or user"}
    - {name: kubermaticAllProjects, itemType: boolean, title: "The input holds every Kubermatic Project"}
    - {name: cheVersion, title: "The Che operator's release"}
    - {name: cheFlavor, title: "The Che operator's flavor"}
    - {name: cheServiceMonitors, itemType: boolean, title: "The cluster serves ServiceMonitors"}
    - {name: cheOperatorNamespace, title: "The Che operator's namespace"}
    - {name: cheDevworkspaceNamespace, title: "The DevWorkspace Operator's namespace"}
