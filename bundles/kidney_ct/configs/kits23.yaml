# KiTS23's labels and its nested regions. Combine it with any recipe.

labels: {background: 0, kidney: 1, tumour: 2, cyst: 3}
regions:
  kidney_and_masses: [kidney, tumour, cyst]
  masses: [tumour, cyst]
  tumour: [tumour]
tolerances_mm: {kidney_and_masses: 1.0331, masses: 1.1329, tumour: 1.1498}
dicom_codes#cyst:
  category: ["49755003", SCT, Morphologically Abnormal Structure]
  type: ["367643001", SCT, Cyst]
