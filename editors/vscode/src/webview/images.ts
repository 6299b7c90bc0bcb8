import { IMAGE_MEGABYTES } from '../chat/messages';
import { ask, failure } from './host';

/** Attaches the images that are pasted or dropped on the page. */
export function acceptImages(): void {
  document.addEventListener('paste', (event) => {
    // A spreadsheet copies its cells both as text and as a picture of them.
    if (!event.clipboardData?.types.includes('text/plain')) take(event, event.clipboardData);
  });
  document.addEventListener('drop', (event) => {
    take(event, event.dataTransfer);
  });
  document.addEventListener('dragover', (event) => {
    if (event.dataTransfer?.types.includes('Files')) event.preventDefault();
  });
}

function take(event: Event, transfer: DataTransfer | null): void {
  for (const file of transfer?.files ?? []) {
    event.preventDefault();
    if (!file.type.startsWith('image/')) {
      failure.textContent = `${file.name} is not an image. Mention a file of the project with @.`;
    } else if (file.size > IMAGE_MEGABYTES * 1e6) {
      failure.textContent = `${file.name} is over ${IMAGE_MEGABYTES} MB. Attach a smaller image.`;
    } else {
      attach(file);
    }
  }
}

function attach(file: File): void {
  const reader = new FileReader();
  reader.onload = () => {
    const address = reader.result as string;
    void ask('attachImage', { name: file.name, data: address.slice(address.indexOf(',') + 1) });
  };
  reader.onerror = () => (failure.textContent = `${file.name} could not be read.`);
  reader.readAsDataURL(file);
}
